#include "tools/child.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/base/text.h"
#include "tools/target.h"

static void choose_signals(sigset_t *set) {
  static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGPWR,  SIGWINCH, SIGABRT};
  sigemptyset(set);
  sigaddset(set, SIGCHLD);
  for (size_t i = 0; i < COUNT_OF(passed_on); i++)
    sigaddset(set, passed_on[i]);
  for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
    sigaddset(set, number);
}

_Noreturn static void become_command(char **command, int gate) {
  char go;
  if (read(gate, &go, 1) == 1) {
    execvp(command[0], command);
    int error = errno;
    send(gate, &error, sizeof error, MSG_NOSIGNAL);
  }
  _exit(EXIT_NOT_FOUND);
}

bool child_fork(struct child *child, char **command, void (*prepare)(void *), void *context) {
  *child = (struct child){.signals.fd = -1};
  sigset_t original_mask;
  choose_signals(&child->watched);
  sigprocmask(SIG_BLOCK, &child->watched, &original_mask);
  // If SIGCHLD stayed ignored, we could not learn the status.
  sighandler_t original_action = signal(SIGCHLD, SIG_DFL);
  // Orphans come to us, so we know of one that has not yet had time to connect.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 || (child->pid = fork()) < 0) {
    say("cannot start a process: %s.\nRaise the limits on processes and open files (ulimit).",
        strerror(errno));
    return false;
  }
  if (child->pid == 0) {
    close(ends[0]);
    prepare(context);
    signal(SIGCHLD, original_action);
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
    become_command(command, ends[1]);
  }
  close(ends[1]);
  child->gate = ends[0];
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  return true;
}

static void reap(struct child *child) {
  int status;
  pid_t pid;
  struct rusage usage;
  while ((pid = wait4(-1, &status, WNOHANG, &usage)) > 0) {
    child->heap->highest_rss = (int64_t)max_u64(child->heap->highest_rss, usage.ru_maxrss << 10);
    struct process *process = heap_find_pid(child->heap, pid);
    if (process != NULL)
      process->wait_status = status;
    if (pid == child->pid && !child->has_ended) {
      child->has_ended = true;
      child->wait_status = status;
    }
  }
  child->has_orphans = pid == 0;
}

// As nohup has it. A blocked signal comes even so.
static bool ignores_hang_up(void) {
  struct sigaction action;
  return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

// A command such as `timeout` makes a process group of its own. Started by a shell, it would have
// led the terminal's group already.
static void pass_on_from_terminal(const struct child *child, int number) {
  if (getpgid(child->pid) == child->pid)
    kill(-child->pid, number);
}

static void handle(struct child *child, const struct signalfd_siginfo *signal) {
  int number = (int)signal->ssi_signo;
  // What the terminal sends has reached the command already, but a hang-up goes to the leader only.
  bool from_terminal = signal->ssi_code == SI_KERNEL && number != SIGALRM &&
                       (number != SIGHUP || getsid(0) != getpid());
  if (number == SIGCHLD)
    return;
  if (child->has_ended) {
    child->stop_waiting |= number == SIGINT || number == SIGTERM || number == SIGQUIT ||
                           (number == SIGHUP && !ignores_hang_up());
  } else if (from_terminal) {
    pass_on_from_terminal(child, number);
  } else if ((pid_t)signal->ssi_pid != child->pid) {
    child->terminated |= number == SIGTERM;
    kill(child->pid, number);
  }
}

// Signals are handled before reaping, so that the Ctrl-C that ended the command is not also taken
// for one that ends the wait.
static void on_signals(struct watcher *watcher) {
  struct child *child = OWNER_OF(watcher, struct child, signals);
  struct signalfd_siginfo signal;
  while (read(watcher->fd, &signal, sizeof signal) == sizeof signal)
    handle(child, &signal);
  reap(child);
}

// Otherwise the other end of a pipe would not notice when the command closed it.
static void give_up_input_and_output(void) {
  int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  dup2(null, STDIN_FILENO);
  dup2(null, STDOUT_FILENO);
  descriptor_close(&null);
}

int child_release(struct child *child, struct collector *collector) {
  child->heap = collector->heap;
  give_up_input_and_output();
  int fd = signalfd(-1, &child->watched, SFD_CLOEXEC | SFD_NONBLOCK), error = 0;
  if (!loop_watch(&collector->loop, &child->signals, fd, EPOLLIN, on_signals))
    error = errno;
  else if (send(child->gate, "", 1, MSG_NOSIGNAL) == 1 &&
           recv(child->gate, &error, sizeof error, MSG_WAITALL) != sizeof error)
    error = 0;
  if (error != 0)
    child_cancel(child);
  descriptor_close(&child->gate);
  return error;
}

void child_cancel(struct child *child) {
  descriptor_close(&child->gate);
  waitpid(child->pid, NULL, 0);
}
