/* Builds files into the program as a string. The makefiles name them as prerequisites. */
#pragma once

/* @path is from the top of the tree. */
#define EMBED_FILE(path) ".incbin \"" path "\"\n"

/* Defines @name as the text of @files, which are one or more EMBED_FILE()s in a row. */
#define EMBED(name, files)                                                          \
	__asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection"); \
	extern const char(name)[] __attribute__((visibility("hidden")))
