package reconcile

import (
	"hash/fnv"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/task"
)

const (
	fastCap = 30 * time.Second
	slowCap = 15 * time.Minute
	// backoffCap bounds the wait after calls that failed.
	backoffCap = 5 * time.Minute
	// defaultOverdue holds until minLags webhooks have shown how long tasks take.
	defaultOverdue = 2 * time.Minute
	minLags        = 20
)

// tempo is what an upstream's recent past says about when to poll.
type tempo struct {
	// overdue is the age at which a task's webhook should have come.
	overdue time.Duration
	// degraded is set while most webhooks are missed.
	degraded bool
	// crowded is set while tasks wait for a slot, which a finished task holds
	// until it is noticed.
	crowded bool
}

func newTempo(health task.Health, crowded bool) tempo {
	t := tempo{overdue: defaultOverdue, degraded: health.Degraded, crowded: crowded}
	if n := len(health.Lags); n >= minLags {
		// The margin is wide enough for jitter not to eat it.
		p95 := slices.Sorted(slices.Values(health.Lags))[n*95/100]
		t.overdue = p95 + p95/3 + time.Second
	} else if crowded {
		t.overdue = fastCap
	}
	return t
}

// delay returns the time from one poll to the next, or to the first, for a task
// of this age. Growing with the age makes a ladder that needs no count of its rungs.
func (t tempo) delay(expectsWebhook, first bool, age time.Duration) time.Duration {
	if !expectsWebhook || t.degraded {
		delay := max(age, 0) + time.Second // 1, 2, 4, 8 s
		if t.crowded {
			delay = min(delay, max(age/3, 4*time.Second))
		}
		return min(delay, fastCap)
	}
	if first {
		return t.overdue
	}
	limit := slowCap
	if t.crowded {
		limit = min(limit, max(age/10, fastCap))
	}
	return max(t.overdue-age, min(max(age/2, time.Second), limit))
}

// outpaces reports whether polls that were planned at the old tempo are now too
// late to be left as they are.
func (t tempo) outpaces(old tempo) bool {
	return t.degraded && !old.degraded || t.overdue < old.overdue/2
}

// backoff returns 1, 2, 4 s and on, for the first, second and third failure in a row.
func backoff(failures int) time.Duration {
	return min(time.Second<<min(max(failures-1, 0), 20), backoffCap)
}

// jitter takes up to 15% off, so that bounds hold. It is a hash rather than
// chance, so that deciding again gives the same time.
func jitter(delay time.Duration, id task.ID, round int) time.Duration {
	h := fnv.New32a()
	_, _ = h.Write(append([]byte{byte(round)}, id...)) // never fails
	return delay - time.Duration(0.15*float64(delay)*float64(h.Sum32()%1000)/1000)
}
