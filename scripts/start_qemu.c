/* What the kernel starts in place of a program of aarch64. It gives qemu the folder of that
 * processor's libraries, which a variable could not: the collector starts without an environment.
 * It is linked statically, since LD_PRELOAD may name a library of aarch64. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifndef ROOT
#define ROOT "/"
#endif

/* The arguments are this program, the one to run, the name it was given, and its own arguments. */
int main(int count, char** arguments) {
    if (count < 3) return 2;
    char* words[count + 4];
    char* const start[] = {"qemu", "-L", ROOT, "-0", arguments[2], arguments[1]};
    memcpy(words, start, sizeof start);
    memcpy(words + 6, arguments + 3, (size_t)(count - 2) * sizeof *words);
    execv("/usr/bin/qemu-aarch64-static", words);
    perror("qemu-aarch64-static");
    return 127;
}
