/* A library with one function, NAME, whose work lies in another that it does not export. */
#include "burn.h"

#ifndef NAME
#define NAME plugin
#endif

static APART void hidden(void) { BURN(0.3); }

void NAME(void) {
    hidden();
    BURN(0.1);
}
