// Allocates on small coroutine stacks that move between threads and are unmapped afterwards.
// build: -Wl,-z,now
// expect-live: keep_in_coroutine 134217728
// expect-live: churn 0

#include <ucontext.h>

#include "tests/hosts/host.h"

DEFINE_KEEP(keep_in_coroutine)

enum { COROUTINES = 16, STACK_SIZE = 16 << 10 };

static ucontext_t scheduler, contexts[COROUTINES];
static int finished;

static void body(int index) {
  churn(200);
  CHECK(swapcontext(&contexts[index], &scheduler) == 0);
  churn(200);
  if (index == 0)
    keep_in_coroutine();
  finished++;
}

static void *resume_each(void *argument) {
  for (int i = 0; i < COROUTINES; i++)
    CHECK(swapcontext(&scheduler, &contexts[i]) == 0);
  return argument;
}

static void create(int index) {
  ucontext_t *context = &contexts[index];
  CHECK(getcontext(context) == 0);
  context->uc_stack = (stack_t){.ss_sp = guarded_stack(STACK_SIZE), .ss_size = STACK_SIZE};
  context->uc_link = &scheduler;
  makecontext(context, (void (*)(void))body, 1, index);
}

int main(void) {
  for (int i = 0; i < COROUTINES; i++)
    create(i);
  resume_each(NULL);
  join_thread(start_thread(resume_each, NULL));
  CHECK(finished == COROUTINES);
  for (int i = 0; i < COROUTINES; i++)
    CHECK(munmap(contexts[i].uc_stack.ss_sp, STACK_SIZE) == 0);
  churn(2000);
  puts("ok");
}
