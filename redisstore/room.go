package redisstore

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/task"
)

const (
	// New tasks are refused above this share of maxmemory. The rest is for the
	// results of tasks under way.
	fullShare = 0.8
	// memoryMaxAge is how long a reading of Redis's memory is trusted.
	memoryMaxAge = 100 * time.Millisecond
)

// room knows whether another task fits.
type room struct {
	// limit is the most tasks of the embedded store, and 0 on a real Redis.
	limit int64
	tasks atomic.Int64
	// readings holds a memoryReading for each upstream, which is to say each shard.
	readings sync.Map
}

type memoryReading struct {
	at        time.Time
	used, max float64
}

func (r *room) count(c task.Change) {
	switch {
	case c.Before == nil:
		r.tasks.Add(1)
	case c.After == nil:
		r.tasks.Add(-1)
	}
}

func (s *Store) checkRoom(ctx context.Context, id task.ID) error {
	if limit := s.room.limit; limit > 0 {
		if s.room.tasks.Load() < limit {
			return nil
		}
		return fmt.Errorf("%w: the embedded store holds its limit of %d tasks. Shorten keep, or move to Redis: "+
			"stop the gateway, run `gateway export FILE`, set redis, and run `gateway import FILE`", task.ErrFull, limit)
	}
	cached, _ := s.room.readings.Load(id.Upstream())
	reading, _ := cached.(memoryReading)
	if time.Since(reading.at) > memoryMaxAge {
		reading = s.readMemory(ctx, id)
		s.room.readings.Store(id.Upstream(), reading)
	}
	if reading.max > 0 && reading.used > fullShare*reading.max {
		return fmt.Errorf("%w: Redis uses %.0f%% of its maxmemory, and the rest is kept for the results of "+
			"tasks under way. Raise maxmemory or shorten keep", task.ErrFull, 100*reading.used/reading.max)
	}
	return nil
}

// readMemory reports no limit if it cannot tell: the commit then finds out.
func (s *Store) readMemory(ctx context.Context, id task.ID) memoryReading {
	reading := memoryReading{at: time.Now()}
	if node, err := s.node(ctx, taskKey(id)); err == nil {
		memory := node.InfoMap(ctx, "memory").Val()["Memory"]
		reading.used, _ = strconv.ParseFloat(memory["used_memory"], 64)
		reading.max, _ = strconv.ParseFloat(memory["maxmemory"], 64)
	}
	return reading
}
