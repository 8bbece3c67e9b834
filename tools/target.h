// Checks the command that `run` is to profile, before anything is started or written.
#ifndef TOOLS_TARGET_H
#define TOOLS_TARGET_H

// As a shell has them.
enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

// Returns 0 if the command can be run with the library preloaded. Otherwise says why not, and
// returns the exit status.
int target_check(const char *command);

// Says why exec failed, and returns the exit status.
int target_explain_failure(const char *command, int error);

#endif
