/* pvar_values before|after PVAR...: shows what each pvar is, and its value after some traffic on 3
 * ranks. MPI_T starts before or after MPI_Init. The last pvar is the flush. */
#include <string.h>

#include "pvars.h"

enum { MAX_PVARS = 32, TEXT = 1024 };

static const char* key(const char* prefix, const char* name) {
    static char text[TEXT];
    snprintf(text, sizeof text, "%s %s", prefix, name);
    return text;
}

static void show_info(const char* name) {
    char description[TEXT] = "";
    int length = sizeof description;
    int kind = 0;
    int binding = 0;
    int readonly = 0;
    int continuous = 0;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    CHECK(MPI_T_pvar_get_info(pvar_index(name), NULL, NULL, NULL, &kind, &type, NULL, description,
                              &length, &binding, &readonly, &continuous, NULL) == MPI_SUCCESS);
    const long long info[] = {
        (kind == MPI_T_PVAR_CLASS_COUNTER) + 2 * (kind == MPI_T_PVAR_CLASS_AGGREGATE) +
            3 * (kind == MPI_T_PVAR_CLASS_GENERIC),
        type == MPI_UNSIGNED_LONG_LONG,
        type == MPI_CHAR,
        binding == MPI_T_BIND_MPI_COMM,
        binding == MPI_T_BIND_NO_OBJECT,
        readonly,
        continuous,
        description[0] != '\0',
    };
    show_all(key("info", name), info, COUNT_OF(info));
}

static void communicate(MPI_Comm copy) {
    int words[8] = {0};
    int result[8] = {0};
    transfer(WORLD, 0, 1, 10);
    transfer(copy, 0, 1, 100);
    transfer(WORLD, 0, 2, 0);
    transfer(WORLD, 2, 0, 1000);
    MPI_Bcast(words, 1, MPI_INT, 0, WORLD);
    MPI_Reduce(words, result, 2, MPI_INT, MPI_SUM, 0, WORLD);
    MPI_Bcast(words, 1, MPI_INT, 1, copy);
    MPI_Allreduce(words, result, 4, MPI_INT, MPI_SUM, copy);

    int* base = NULL;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_allocate(sizeof words, sizeof(int), MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_fence(0, window);
    if (world_rank() == 0) {
        MPI_Put(words, 3, MPI_INT, 1, 0, 3, MPI_INT, window);
        MPI_Get(result, 5, MPI_INT, 2, 0, 5, MPI_INT, window);
    }
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

static int try_start(Pvar pvar) { return MPI_T_pvar_start(session, pvar.handle) == MPI_SUCCESS; }

int main(int argc, char** argv) {
    CHECK(argc > 2 && argc < MAX_PVARS);
    char** names = argv + 2;
    const int flush = argc - 3;
    const int early = strcmp(argv[1], "before") == 0;
    if (early) open_session();
    if (early) CHECK(pvar_index(names[0]) >= 0);
    MPI_Init(NULL, NULL);
    if (!early) open_session();

    Pvar on_world[MAX_PVARS];
    Pvar on_copy[MAX_PVARS];
    int is_on = 0;
    for (int i = 0; i <= flush; i++) show_info(names[i]);
    for (int i = 0; i < flush; i++) {
        on_world[i] = bound(names[i], WORLD);
        is_on = try_start(on_world[i]);
        show(key("started", names[i]), is_on);
    }
    MPI_Comm copy = named_copy(WORLD, "copy");
    for (int i = 0; i < flush; i++) try_start(on_copy[i] = bound(names[i], copy));
    communicate(copy);
    for (int i = 0; i < flush; i++) {
        show_pvar(names[i], on_world[i]);
        show_pvar(key("copy", names[i]), on_copy[i]);
        show_pvar(key("new", names[i]), bound(names[i], WORLD));
        MPI_T_pvar_stop(session, on_world[i].handle);
        MPI_T_pvar_reset(session, on_world[i].handle);
        release(on_world[i]);
    }
    if (!is_on) {
        const Pvar phase = bound(names[flush], WORLD);
        show(key("started", names[flush]), try_start(phase));
        MPI_T_pvar_write(session, phase.handle, "phase");
        MPI_T_pvar_stop(session, phase.handle);
    }
    close_session();
    MPI_Finalize();
    return 0;
}
