package main

import (
	"context"
	"time"

	"github.com/dtm-labs/rockscache"
	"github.com/maypok86/otter/v2"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidisaside"
)

const ttl = 5 * time.Minute

var background = context.Background()

type loader func(key string) string

type cache struct {
	read       func(key string, load loader) string
	invalidate func(key string)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// With a bound and an expiry, as Tandem has.
func openOtter(string) cache {
	entries := otter.Must(&otter.Options[string, string]{
		MaximumSize:      200_000,
		ExpiryCalculator: otter.ExpiryWriting[string, string](ttl),
	})
	return cache{read: func(key string, load loader) string {
		value, found := entries.GetIfPresent(key)
		if !found {
			value = load(key)
			entries.Set(key, value)
		}
		return value
	}}
}

// The client-side cache alone, whose hit does less than rueidisaside's.
func openRueidis(address string) cache {
	client := must(rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{address}}))
	get := func(key string) (string, error) {
		return client.DoCache(background, client.B().Get().Key(key).Cache(), ttl).ToString()
	}
	return cache{
		read: func(key string, load loader) string {
			value, err := get(key)
			if rueidis.IsRedisNil(err) {
				value = load(key)
				set := client.B().Set().Key(key).Value(value).Px(ttl).Build()
				err = client.Do(background, set).Error()
			}
			return must(value, err)
		},
		invalidate: func(key string) {
			check(client.Do(background, client.B().Del().Key(key).Build()).Error())
		},
	}
}

func openRueidisaside(address string) cache {
	client := must(rueidisaside.NewClient(rueidisaside.ClientOption{
		ClientOption: rueidis.ClientOption{InitAddress: []string{address}},
	}))
	return cache{
		read: func(key string, load loader) string {
			fetch := func(context.Context, string) (string, error) { return load(key), nil }
			return must(client.Get(background, ttl, key, fetch))
		},
		invalidate: func(key string) { check(client.Del(background, key)) },
	}
}

func openRockscache(address string) cache {
	connections := redis.NewClient(&redis.Options{Addr: address})
	client := rockscache.NewClient(connections, rockscache.NewDefaultOptions())
	return cache{
		read: func(key string, load loader) string {
			return must(client.Fetch(key, ttl, func() (string, error) { return load(key), nil }))
		},
		invalidate: func(key string) { check(client.TagAsDeleted(key)) },
	}
}

var openers = map[string]func(address string) cache{
	"otter":        openOtter,
	"rueidis":      openRueidis,
	"rueidisaside": openRueidisaside,
	"rockscache":   openRockscache,
}
