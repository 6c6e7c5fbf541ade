// RocksDB's HyperClockCache as a contender. It has no expiry, and is given ready-made keys.
extern "C" {
#include "contender.h"
}

#include <array>
#include <cstdlib>
#include <rocksdb/cache.h>

namespace {

using Value = std::array<char, 100>;

std::shared_ptr<rocksdb::Cache> cache;

void destroy(const rocksdb::Slice &, void *value) { delete static_cast<Value *>(value); }

} // namespace

void peer_open(const char *, const char *, const char *, const char *) {
    cache = rocksdb::HyperClockCacheOptions(64 << 20, sizeof(Value)).MakeSharedCache();
}

size_t peer_call(size_t, const peer_line *lines, size_t count, size_t) {
    size_t loads = 0;
    Value copy;
    for (const peer_line *line = lines; line < lines + count; line++) {
        const rocksdb::Slice key(reinterpret_cast<const char *>(line), sizeof *line);
        rocksdb::Cache::Handle *handle = cache->Lookup(key);
        loads += !handle;
        if (!handle && !cache->Insert(key, new Value{}, sizeof copy, destroy, &handle).ok())
            std::abort();
        copy = *static_cast<Value *>(cache->Value(handle));
        cache->Release(handle);
        asm volatile("" : : "r"(&copy) : "memory");
    }
    return loads;
}

size_t peer_threads(size_t callers) { return callers; }

void peer_settle(size_t) {}

size_t peer_answer(const char *, const size_t *, const peer_line *) { std::abort(); }
