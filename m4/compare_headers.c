// Run by configure. Prints how Open MPI's internal headers differ from the libmpi that it loads.
#include "ompi_config.h"

#include <stdio.h>

#include "ompi/communicator/communicator.h"
#include "ompi/datatype/ompi_datatype.h"
#include "ompi/group/group.h"
#include "ompi/mca/coll/coll.h"
#include "ompi/proc/proc.h"
#include "ompi/request/request.h"
#include "ompi/win/win.h"

static int size_differs(const opal_class_t* in_library, size_t in_headers) {
    if (in_library->cls_sizeof == in_headers) return 0;
    printf("  %s has %zu bytes in the headers and %zu in the library\n", in_library->cls_name,
           in_headers, in_library->cls_sizeof);
    return 1;
}

#define SIZE_DIFFERS(type) size_differs(OBJ_CLASS(type), sizeof(type))

static int version_differs(void) {
    char banner[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(banner, &length);
    int major = 0, minor = 0, release = 0;
    sscanf(banner, "Open MPI v%d.%d.%d", &major, &minor, &release);
    if (major == OPAL_MAJOR_VERSION && minor == OPAL_MINOR_VERSION &&
        release == OPAL_RELEASE_VERSION) {
        return 0;
    }
    printf("  the headers are of version %d.%d.%d and the library of %d.%d.%d\n",
           OPAL_MAJOR_VERSION, OPAL_MINOR_VERSION, OPAL_RELEASE_VERSION, major, minor, release);
    return 1;
}

int main(void) {
    // The rest of ompi_proc_t depends on which networks were built, and peerscope never reads it.
    const int proc_differs = size_differs(ompi_proc_t_class.cls_parent, sizeof(opal_proc_t));
    return version_differs() + proc_differs + SIZE_DIFFERS(ompi_communicator_t) +
           SIZE_DIFFERS(ompi_datatype_t) + SIZE_DIFFERS(ompi_group_t) +
           SIZE_DIFFERS(ompi_request_t) + SIZE_DIFFERS(ompi_win_t) +
           SIZE_DIFFERS(mca_coll_base_module_t);
}
