// Where CPython keeps what a stack needs, on 64-bit machines. All are offsets in bytes.
// test/stacks/test_python.py checks them against running interpreters.
#pragma once

#include <array>

namespace peerscope {

struct PythonLayout {
    static constexpr int none = -1;

    int minor;
    // From 3.13 on, these three are the places in _PyRuntime that hold the offsets.
    int interpreters;      // in _PyRuntime
    int next_interpreter;  // in PyInterpreterState
    int threads;
    int thread_id;  // in PyThreadState: the kernel's, or in 3.10 a pthread_t
    int frame;
    int frame_in_cframe;  // if that is a _PyCFrame
    int previous;         // in a frame
    int code;
    int instruction;  // its address, or in 3.10 its number
    int owner;
    int name;  // in PyCodeObject
    int file;
    int first_line;
    int lines;
    int bytecode;
    int ascii;  // where the characters of a str begin
    int other_characters;
};

// clang-format off
constexpr std::array<PythonLayout, 5> python_layouts{{
    {10, 32,  0,  8, 176, 24, -1, 24, 32, 96, -1, 112, 104, 40, 120,  -1, 48, 72},
    {11, 40,  0, 16, 160, 56,  8, 48, 32, 56, 69, 120, 112, 72, 136, 184, 48, 72},
    {12, 40,  0, 72, 144, 56,  0,  8,  0, 56, 70, 120, 112, 68, 136, 192, 40, 56},
    {13, 40, 64, 72, 160, 72, -1,  8,  0, 56, 70, 120, 112, 68, 136, 200, 40, 56},
    {14, 40, 64, 72, 160, 72, -1,  8,  0, 56, 74, 120, 112, 68, 136, 208, 40, 56},
}};
// clang-format on

// The same in all of them.
namespace python_offset {
constexpr int type = 8;            // of any object
constexpr int length = 16;         // of a str or bytes
constexpr int type_name = 24;      // in a type
constexpr int text_state = 32;     // in a str
constexpr int bytes = 32;          // in bytes
constexpr int next_thread = 8;     // in PyThreadState
constexpr int free_threaded = 16;  // in _PyRuntime, from 3.13 on
}  // namespace python_offset

constexpr int owned_by_generator = 1;
// From this owner on, a frame only marks where C called Python.
constexpr int owned_by_c = 3;

}  // namespace peerscope
