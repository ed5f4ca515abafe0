/* The subcommands. Each takes its own name as argv[0] and returns the exit status. */
#pragma once

int command__record(int argc, char **argv);
int command__maps(int argc, char **argv);
int command__lookup(int argc, char **argv);
int command__tree(int argc, char **argv);
int command__report(int argc, char **argv);
int command__convert(int argc, char **argv);
int command__check(int argc, char **argv);
