// What only some C libraries have. These are weak references: test the address before use.
#ifndef PRELOAD_OS_LIBC_H
#define PRELOAD_OS_LIBC_H

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <ucontext.h>

// glibc's.
extern void *__libc_stack_end;
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                      void *module);
#pragma weak __libc_stack_end
#pragma weak __register_atfork
#pragma weak _r_debug
#pragma weak makecontext

// From glibc 2.35.
#pragma weak _dl_find_object

// Before glibc 2.34, only in programs that have libdl.
#pragma weak dlerror
#pragma weak dlopen

// musl's.
extern struct r_debug *_dl_debug_addr;
#pragma weak _dl_debug_addr
#pragma weak pthread_atfork

#endif
