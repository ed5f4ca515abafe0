/* Fails unless the layout of this version agrees with its headers, and the two sizes given. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "bpf/runtime/python/python_layouts.h"

#define SAME(ours, theirs) (faults += (ours) != (theirs) && fputs(#ours " is wrong\n", stderr))
#define AT(field, type, member) SAME(layout->field, offsetof(type, member))

int main(int argc, char **argv)
{
#ifdef Py_GIL_DISABLED
	const struct python_layout *layout =
		&python_layouts[PYTHON_LAYOUTS - 1 -
				(PYTHON_NEWEST_FREE_THREADED - PY_MINOR_VERSION)];
#else
	const struct python_layout *layout = &python_layouts[PY_MINOR_VERSION - PYTHON_OLDEST];
#endif
	const PyASCIIObject ascii = {.state.ascii = 1};
	int faults = 0;

	SAME(layout->minor, PY_MINOR_VERSION);
	SAME(layout->code_size, atoi(argv[1]));
	SAME(layout->ascii_size, sizeof(PyASCIIObject));
	SAME(layout->compact_size, sizeof(PyCompactUnicodeObject));
	SAME(PYTHON_STRING_ASCII << layout->state_shift, *(const int *)&ascii.state);
	SAME(PYTHON_OB_TYPE + layout->header, offsetof(PyObject, ob_type));
	SAME(PYTHON_THREAD_NEXT, offsetof(PyThreadState, next));
	SAME(PYTHON_THREAD_INTERPRETER, offsetof(PyThreadState, interp));
	SAME(PYTHON_STRING_STATE + layout->header, offsetof(PyASCIIObject, state));
	SAME(PYTHON_BYTES_DATA + layout->header, offsetof(PyBytesObject, ob_sval));
	SAME(PYTHON_TP_BASICSIZE + layout->header, offsetof(PyTypeObject, tp_basicsize));
	AT(thread_id, PyThreadState, thread_id);
	AT(first_line, PyCodeObject, co_firstlineno);
	AT(file, PyCodeObject, co_filename);
#if PY_MINOR_VERSION == 9
	AT(line_table, PyCodeObject, co_lnotab);
#else
	AT(line_table, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
	SAME(layout->frame_size, atoi(argv[2]));
	AT(name, PyCodeObject, co_name);
	AT(current, PyThreadState, frame);
	AT(previous, PyFrameObject, f_back);
	AT(code, PyFrameObject, f_code);
	AT(instruction, PyFrameObject, f_lasti);
#else
	AT(name, PyCodeObject, co_qualname);
	AT(code_size, PyCodeObject, co_code_adaptive);
	AT(first_traceable, PyCodeObject, _co_firsttraceable);
	AT(stack_top, PyThreadState, datastack_top);
	AT(stack_top + 8, PyThreadState, datastack_limit);
	AT(previous, _PyInterpreterFrame, previous);
#endif
#if PY_MINOR_VERSION == 11
	AT(entry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
	AT(entry, _PyInterpreterFrame, owner);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	AT(current, PyThreadState, cframe);
	AT(cframe_frame, _PyCFrame, current_frame);
	AT(cframe_previous, _PyCFrame, previous);
	AT(code, _PyInterpreterFrame, f_code);
	AT(instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
	AT(current, PyThreadState, current_frame);
	AT(code, _PyInterpreterFrame, f_executable);
	AT(instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
	AT(copy_index, _PyInterpreterFrame, tlbc_index);
	AT(copies, PyCodeObject, co_tlbc);
#endif
#if PY_MINOR_VERSION >= 15
	AT(base_frame, PyThreadState, base_frame);
#endif
	return faults;
}
