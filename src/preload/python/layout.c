#include "src/preload/python/layout.h"

// clang-format off
static const struct python_layout layouts[] = {
  // minor   thread         cframe   frame                     code                                string
  {9,  0,  {176, 24, 0},  {0, 0},  {24, 32, 104, 0, 0, 0},   {176, 104, 112, 40, 120, 0, 0},     {48, 72, 2}},
  {10, 0,  {176, 24, 0},  {0, 0},  {24, 32, 96, 0, 0, 0},    {176, 104, 112, 40, 120, 0, 0},     {48, 72, 2}},
  {11, 0,  {152, 0, 56},  {8, 16}, {48, 32, 56, 69, 68, 0},  {184, 112, 128, 72, 136, 168, 0},   {48, 72, 2}},
  {12, 0,  {136, 0, 56},  {0, 8},  {8, 0, 56, 70, 0, 0},     {192, 112, 128, 68, 136, 176, 0},   {40, 56, 2}},
  {13, 0,  {152, 72, 0},  {0, 0},  {8, 0, 56, 70, 0, 0},     {200, 112, 128, 68, 136, 184, 0},   {40, 56, 2}},
  {13, 16, {152, 72, 0},  {0, 0},  {8, 0, 56, 70, 0, 0},     {216, 128, 144, 84, 152, 200, 0},   {56, 72, 2}},
  {14, 0,  {152, 72, 0},  {0, 0},  {8, 0, 56, 74, 0, 0},     {208, 112, 128, 68, 136, 192, 0},   {40, 56, 2}},
  {14, 16, {152, 72, 0},  {0, 0},  {8, 0, 56, 78, 0, 72},    {232, 128, 144, 84, 152, 208, 224}, {56, 72, 8}},
};
// clang-format on

const struct python_layout *python_layout_find(unsigned minor, uintptr_t code_type) {
  for (const struct python_layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++)
    if (layout->minor == minor &&
        python_word(code_type, PYTHON_TYPE_BASIC_SIZE + layout->header_extra) == layout->code.size)
      return layout;
  return NULL;
}
