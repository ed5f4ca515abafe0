/* Shows a page in the user's browser, for --open. */
#pragma once

/* The output of --open without -o. */
#define BROWSER_DEFAULT_PAGE "profile.html"

/* Under sudo, it runs as whoever ran that. Returns an exit status, after saying why it failed. */
int browser__open(const char *path);
