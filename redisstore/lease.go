package redisstore

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gateway/gateway/internal/task"
)

//go:embed lease.lua
var leaseSource string

var leaseScript = redis.NewScript(leaseSource)

// Lease takes work that is due by the horizon, within the quotas and the rate.
// Work whose lease has lapsed is due again. Until next, or for good if that is
// zero, only a commit can make more work available.
func (s *Store) Lease(ctx context.Context, upstream string, now, horizon task.Time, rate task.Rate, quotas []task.Quota) (leases []task.Lease, next task.Time, err error) {
	k := keysFor(upstream)
	keys := []string{k.meta(), k.slots()}
	args := []any{int64(now), int64(horizon), interval(rate)}
	for _, q := range quotas {
		keys = append(keys, k.due(q.Lane), k.ready(q.Lane), k.leased(q.Lane))
		args = append(args, q.Leases, int64(q.Until), q.Slots, q.Metered)
	}
	reply, err := leaseScript.Run(ctx, s.client, keys, args...).Slice()
	if err != nil {
		return nil, 0, fmt.Errorf("lease: %w", err)
	}
	for i := 1; i < len(reply); i += 3 {
		leases = append(leases, task.Lease{
			Lane: quotas[reply[i].(int64)].Lane,
			ID:   task.JoinID(upstream, reply[i+1].(string)),
			At:   task.Time(reply[i+2].(int64)),
		})
	}
	return leases, task.Time(reply[0].(int64)), nil
}

// interval returns the milliseconds between calls, or 0 for no limit.
func interval(rate task.Rate) float64 {
	if rate.Calls == 0 {
		return 0
	}
	return float64(rate.Per) / float64(time.Millisecond) / float64(rate.Calls)
}

// KEYS are the batch and the poll lane's due, ready and leased sets. ARGV are
// the latest due time and the end of the leases. Returns the members leased.
var leaseBatchScript = redis.NewScript(`
local out = {}
for _, member in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, 5000)) do
  if redis.call('ZREM', KEYS[2], member) + redis.call('ZREM', KEYS[3], member) > 0 then
    redis.call('ZADD', KEYS[4], ARGV[2], member)
    out[#out + 1] = member
  end
end
return out
`)

// LeaseBatch leases the batch's other tasks that are due by then. They ride on
// a call that is made anyway, and so need no quota.
func (s *Store) LeaseBatch(ctx context.Context, upstream, batch string, due, until task.Time) ([]task.ID, error) {
	k, lane := keysFor(upstream), task.PollLane
	keys := []string{k.batch(batch), k.due(lane), k.ready(lane), k.leased(lane)}
	serials, err := leaseBatchScript.Run(ctx, s.client, keys, int64(due), int64(until)).StringSlice()
	if err != nil {
		return nil, fmt.Errorf("lease batch: %w", err)
	}
	return joinIDs(upstream, serials), nil
}

// Drop ends the lease of a task that no longer exists.
func (s *Store) Drop(ctx context.Context, lane task.Lane, id task.ID) error {
	if err := s.client.ZRem(ctx, keysOf(id).leased(lane), id.Serial()).Err(); err != nil {
		return fmt.Errorf("drop lease: %w", err)
	}
	return nil
}

// KEYS[1] is the meta hash, and ARGV are now and the interval, as in lease.lua.
// Returns when the call may be made.
var reserveScript = redis.NewScript(`
local at = math.max(tonumber(ARGV[1]), tonumber(redis.call('HGET', KEYS[1], 'free')) or 0)
redis.call('HSET', KEYS[1], 'free', string.format('%.3f', at + tonumber(ARGV[2])))
return math.ceil(at)
`)

// Reserve takes one call from the rate budget, and returns when it may be made.
func (s *Store) Reserve(ctx context.Context, upstream string, now task.Time, rate task.Rate) (task.Time, error) {
	at, err := reserveScript.Run(ctx, s.client, []string{keysFor(upstream).meta()}, int64(now), interval(rate)).Int64()
	if err != nil {
		return 0, fmt.Errorf("reserve a call: %w", err)
	}
	return task.Time(at), nil
}

func joinIDs(upstream string, serials []string) []task.ID {
	ids := make([]task.ID, len(serials))
	for i, serial := range serials {
		ids[i] = task.JoinID(upstream, serial)
	}
	return ids
}
