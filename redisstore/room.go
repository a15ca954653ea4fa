package redisstore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/task"
)

const (
	// A reading of Redis's memory is trusted for memoryMaxAge, and only if more than
	// ampleMemory was left for new tasks, which is more than can be written meanwhile.
	memoryMaxAge = 100 * time.Millisecond
	ampleMemory  = 32 << 20
	// indexSize is about what a task takes beyond its record and input.
	indexSize = 800
	// journalCost is the disk that a byte of a reply takes at worst: it is written in
	// base64, and a second time when it moves to the archive or the journal is compacted.
	journalCost = 2 * 4.0 / 3
)

// Room knows how full Redis is, and refuses new tasks before it fills.
type Room struct{ db *DB }

type memoryReading struct {
	at time.Time
	// Capacity has no Limit if Redis will not tell.
	task.Capacity
}

func (r memoryReading) trusted() bool {
	return time.Since(r.at) < memoryMaxAge && (r.Limit == 0 || r.ForTasks() > ampleMemory)
}

// Capacity returns the limits that the upstream's tasks count against.
func (s Room) Capacity(ctx context.Context, upstream string) (capacities []task.Capacity, err error) {
	if s.db.embedded != nil {
		capacities, err = s.db.embedded.capacity()
	} else {
		capacities, err = s.redisCapacity(ctx, upstream)
	}
	if s.db.AdjustCapacity != nil && err == nil {
		capacities = s.db.AdjustCapacity(capacities)
	}
	return capacities, err
}

// BeginInput counts a large input until end is called, and returns the bytes of all that are being
// stored. A reading from before its end is not trusted, since it lacks those bytes.
func (s Room) BeginInput(upstream string, size int64) (underWay int64, end func()) {
	return s.db.inputsUnderWay.Add(size), func() {
		s.db.readings.Delete(upstream)
		s.db.inputsUnderWay.Add(-size)
	}
}

// redisCapacity returns none if the server tells neither its limit nor its machine's
// memory. The limit then shows when a commit is refused.
func (s Room) redisCapacity(ctx context.Context, upstream string) ([]task.Capacity, error) {
	cached, _ := s.db.readings.Load(upstream)
	reading, _ := cached.(memoryReading)
	if !reading.trusted() {
		at := time.Now()
		info, place, err := s.db.info(ctx, upstream, "memory")
		if err != nil {
			return nil, err
		}
		reading = memoryReading{at, memoryCapacity(info["Memory"])}
		reading.Place, reading.HoldsBlobs = place, true
		s.db.readings.Store(upstream, reading)
	}
	if reading.Limit == 0 {
		return nil, nil
	}
	return []task.Capacity{reading.Capacity}, nil
}

// memoryCapacity counts as Redis does when it refuses a write: without the
// buffers of its replicas and its append-only file.
func memoryCapacity(memory map[string]string) task.Capacity {
	c := task.Capacity{Of: task.Memory, Used: number(memory["used_memory"]) - number(memory["mem_not_counted_for_evict"]), Limit: number(memory["maxmemory"]), ReplyCost: 1}
	if c.Limit == 0 {
		// Redis forks to rewrite its append-only file, which can double its memory.
		c.Limit, c.Assumed = number(memory["total_system_memory"])/2, true
	}
	return c
}

// needsRoom reports whether the write adds a task that can be refused. A stop is never
// refused, because the thing that it stops costs money until then.
func (w *write) needsRoom() bool { return w.Before == nil && w.After.Power.Stops == "" && !w.Moved }

// refuseNew fails each new task that would use the room reserved for the results of tasks under way.
func (s Room) refuseNew(ctx context.Context, batch []*write) {
	if !slices.ContainsFunc(batch, (*write).needsRoom) {
		return
	}
	capacities, _ := s.Capacity(ctx, batch[0].id.Upstream()) // if it cannot tell, the commit finds out
	for _, w := range batch {
		if !w.needsRoom() {
			continue
		}
		if i := slices.IndexFunc(capacities, func(c task.Capacity) bool { return c.ForTasks() == 0 }); i >= 0 {
			w.err = fmt.Errorf("%w: %s", task.ErrFull, whyFull(capacities[i]))
			continue
		}
		for i, c := range capacities {
			if c.Of == task.TaskCount {
				capacities[i].Used++
			} else if c.ReplyCost > 0 {
				capacities[i].Used += int64(w.size) + indexSize
			}
		}
	}
}

func whyFull(c task.Capacity) string {
	const kept = "the rest is kept for the results of tasks under way"
	switch c.Of {
	case task.TaskCount:
		return fmt.Sprintf("the embedded store holds its limit of %d tasks that are open, or not archived yet. Try again as they end, or move to Redis: "+
			"stop the gateway, run `gateway export FILE`, set redis, and run `gateway import FILE --resume --redis URL`, both with any --config that serve gets", c.Limit)
	case task.Disk:
		return fmt.Sprintf("data_dir takes %.0f%% of the disk space that it can have, and %s. "+
			"Free space on the disk of data_dir, or shorten keep", 100*c.Share(), kept)
	default:
		return fmt.Sprintf("Redis uses %.0f%% of the memory that it can have, and %s. Raise maxmemory, add an archive or shorten keep", 100*c.Share(), kept)
	}
}
