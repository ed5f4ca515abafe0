/* The release. The Makefile and the packages read it from here. */
#pragma once

#define SYNTHTRACE_VERSION "0.2.0"
