/* Runs scripts for the fake Redis, converting values as Redis does. See fake_redis.h. */
#include "simulation/fake_redis.h"
#include "support/require.h"

#include <lauxlib.h>
#include <lualib.h>

/* One interpreter serves every server, so that each script is compiled once. */
static lua_State *interpreter;
static fake_redis *running_on;

static void push_bytes(lua_State *lua, tandem_bytes bytes) {
    lua_pushlstring(lua, bytes.data, bytes.size);
}

static tandem_bytes bytes_at(lua_State *lua, int index) {
    tandem_bytes bytes;
    bytes.data = lua_tolstring(lua, index, &bytes.size);
    REQUIRE(bytes.data);
    return bytes;
}

static void push_reply(lua_State *lua, const redisReply *reply) {
    if (reply->type == REDIS_REPLY_INTEGER) {
        lua_pushnumber(lua, (lua_Number)reply->integer);
    } else if (reply->type == REDIS_REPLY_STRING) {
        push_bytes(lua, tandem_reply_bytes(reply));
    } else if (reply->type == REDIS_REPLY_NIL) {
        lua_pushboolean(lua, false);
    } else {
        lua_newtable(lua);
        for (size_t i = 0; i < reply->elements; i++) {
            push_reply(lua, reply->element[i]);
            lua_rawseti(lua, -2, (int)i + 1);
        }
        if (reply->type == REDIS_REPLY_ARRAY) return;
        push_bytes(lua, tandem_reply_bytes(reply));
        lua_setfield(lua, -2, reply->type == REDIS_REPLY_ERROR ? "err" : "ok");
    }
}

static redisReply *pop_reply(lua_State *lua) {
    redisReply *reply;
    if (lua_type(lua, -1) == LUA_TNUMBER) {
        reply = fake_integer((long long)lua_tonumber(lua, -1));
    } else if (lua_type(lua, -1) == LUA_TSTRING) {
        reply = fake_text(REDIS_REPLY_STRING, bytes_at(lua, -1));
    } else if (lua_istable(lua, -1)) {
        reply = fake_array(lua_objlen(lua, -1));
        for (size_t i = 0; i < reply->elements; i++) {
            lua_rawgeti(lua, -1, (int)i + 1);
            reply->element[i] = pop_reply(lua);
        }
    } else {
        reply = lua_toboolean(lua, -1) ? fake_integer(1) : fake_nil();
    }
    lua_pop(lua, 1);
    return reply;
}

/* Pushes the command's reply. False if that is an error. */
static bool run_command(lua_State *lua) {
    fake_command command;
    command.count = (size_t)lua_gettop(lua);
    REQUIRE(command.count <= FAKE_MAX_WORDS);
    for (size_t i = 0; i < command.count; i++) command.words[i] = bytes_at(lua, (int)i + 1);
    redisReply *reply = fake_run(running_on, &command);
    bool succeeded = reply->type != REDIS_REPLY_ERROR;
    push_reply(lua, reply);
    freeReplyObject(reply);
    return succeeded;
}

static int redis_call(lua_State *lua) { return run_command(lua) ? 1 : lua_error(lua); }

static int redis_pcall(lua_State *lua) {
    run_command(lua);
    return 1;
}

static void start_interpreter(void) {
    static const luaL_Reg functions[] = {{"call", redis_call}, {"pcall", redis_pcall}, {0}};
    interpreter = luaL_newstate();
    REQUIRE(interpreter);
    luaL_openlibs(interpreter);
    luaL_register(interpreter, "redis", functions);
    lua_settop(interpreter, 0);
}

void fake_load_script(const tandem_script *script) {
    if (!interpreter) start_interpreter();
    lua_getfield(interpreter, LUA_REGISTRYINDEX, script->sha1);
    if (lua_isnil(interpreter, -1)) {
        if (luaL_loadstring(interpreter, script->source))
            give_up("%s", lua_tostring(interpreter, -1));
        lua_setfield(interpreter, LUA_REGISTRYINDEX, script->sha1);
    }
    lua_pop(interpreter, 1);
}

static void set_list(const char *name, const tandem_bytes *words, size_t count) {
    lua_createtable(interpreter, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        push_bytes(interpreter, words[i]);
        lua_rawseti(interpreter, -2, (int)i + 1);
    }
    lua_setglobal(interpreter, name);
}

/* A refused command raises a table. Any other error is a fault in the script. */
redisReply *fake_evalsha(fake_redis *redis, const fake_command *command) {
    size_t key_count = (size_t)fake_number(command->words[2]);
    REQUIRE(3 + key_count <= command->count);
    set_list("KEYS", command->words + 3, key_count);
    set_list("ARGV", command->words + 3 + key_count, command->count - 3 - key_count);
    push_bytes(interpreter, command->words[1]);
    lua_rawget(interpreter, LUA_REGISTRYINDEX);
    running_on = redis;
    if (!lua_pcall(interpreter, 0, 1, 0)) return pop_reply(interpreter);
    if (!lua_istable(interpreter, -1)) give_up("%s", lua_tostring(interpreter, -1));
    lua_pop(interpreter, 1);
    return fake_text(REDIS_REPLY_ERROR, tandem_str("a command of the script was refused"));
}
