/* A Lua script for Redis. */
#ifndef TANDEM_BASE_SCRIPT_H
#define TANDEM_BASE_SCRIPT_H

typedef struct tandem_script {
    const char *source;
    const char *sha1;
} tandem_script;

#endif
