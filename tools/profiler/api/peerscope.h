/* Marks that an application can set for peerscope. Link with -lpeerscope.
 *
 * They do nothing unless the profiler is loaded, as by `peerscope run --profile`. None of them
 * communicates, so each rank may call them or not, from any thread. Texts are copied.
 *
 * Fortran calls them as subroutines of the same names, with no module or interface.
 */
#ifndef PEERSCOPE_H
#define PEERSCOPE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Traffic and time between these two count for the phase that `text` names. Phases nest, and may be
 * repeated. A phase holds for the whole process, whichever thread began it. */
void peerscope_phase_begin(const char* text);
void peerscope_phase_end(void);

/* A note with a timestamp. */
void peerscope_comment(const char* text);

/* Around the writing of a checkpoint. */
void peerscope_checkpoint_begin(void);
void peerscope_checkpoint_end(void);

/* Around the reading of one. */
void peerscope_restart_begin(void);
void peerscope_restart_end(void);

#ifdef __cplusplus
}
#endif

#endif
