// Leaks one block from each form of operator new. The size tells the form.
#include <new>

static void *volatile kept;

int main() {
  const std::align_val_t line{64};
  kept = operator new(1024);
  kept = operator new[](2048);
  kept = operator new(4096, std::nothrow);
  kept = operator new[](8192, std::nothrow);
  kept = operator new(16384, line);
  kept = operator new[](32768, line);
  kept = operator new(65536, line, std::nothrow);
  kept = operator new[](131072, line, std::nothrow);
  kept = nullptr;
}
