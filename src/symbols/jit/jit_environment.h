// The settings that make runtimes publish the names of their generated code.
#ifndef SYMBOLS_JIT_JIT_ENVIRONMENT_H
#define SYMBOLS_JIT_JIT_ENVIRONMENT_H

// Adds them to this process's environment, for node, the JVM and .NET. A value that the
// user has set stays in force. It allocates, and so is not for the child of a threaded process
// unless that was made with fork().
void jit_enable_in_environment(void);

#endif
