/*
 * Where PHP keeps what a walk reads, in 64-bit builds. tests/php/test_php_versions.py holds these
 * against each version's headers.
 */
#pragma once

#include <linux/types.h>

/* zend_execute_data */
#define PHP_FRAME_OPLINE 0
#define PHP_FRAME_FUNCTION 24
#define PHP_FRAME_THIS 32
#define PHP_FRAME_INFO 40 /* the type of its This, and flags */
#define PHP_FRAME_PREVIOUS 48
#define PHP_CALL_TOP (1 << 17)
#define PHP_TYPE_STRING 6
#define PHP_TYPE_OBJECT 8
/* zend_function */
#define PHP_FUNCTION_TYPE 0
#define PHP_FUNCTION_FLAGS 4
#define PHP_FUNCTION_NAME 8
#define PHP_FUNCTION_SCOPE 16
#define PHP_INTERNAL_FUNCTION 1
#define PHP_USER_FUNCTION 2
#define PHP_EVAL_CODE 4
#define PHP_TRAMPOLINE (1 << 18)
/* zend_op, zend_class_entry, zend_string and zend_generator */
#define PHP_OP_SIZE 32
#define PHP_OP_LINE 24
#define PHP_CLASS_NAME 8
#define PHP_STRING_TYPE 4
#define PHP_STRING_LENGTH 16
#define PHP_STRING_DATA 24
#define PHP_GENERATOR_FRAME 56
#define PHP_GENERATOR_DELEGATE 152

struct php_layout {
	__u32 api; /* ZEND_MODULE_API_NO, which changes with each minor version */
	__u16 current; /* in executor_globals */
	__u16 op_count, ops, file, first_line; /* in zend_op_array */
};

#ifndef __bpf__
static const struct php_layout php_layouts[] = {
	{20200930, 488, 68, 72, 144, 152}, /* 8.0 */
	{20210902, 488, 68, 72, 144, 152}, /* 8.1 */
	{20220829, 488, 80, 88, 152, 160}, /* 8.2 */
	{20230831, 488, 76, 80, 144, 152}, /* 8.3 */
	{20240924, 488, 96, 104, 168, 176}, /* 8.4 */
	{20250925, 512, 96, 104, 168, 176}, /* 8.5 */
};
#endif

/* The ->data of an entry. */
struct php_entry {
	__u64 globals;
	struct php_layout layout;
};
