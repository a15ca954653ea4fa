package admission

import (
	"cmp"
	"math"
	"time"

	"github.com/gateway/gateway/internal/task"
)

// firstSenders is how many submits a newly started instance may have out at once.
const firstSenders = 4

// Conditions are all the facts that can be a reason not to buy. Each such reason
// also has a finding in internal/diagnosis.
type Conditions struct {
	task.AccountSnapshot
	Rooms []Room
	// Redis is nil for the embedded store, and where allow_unsafe_redis is set.
	Redis *task.Durability
	// ArchiveSplit is set if the running instances do not share one archive.
	ArchiveSplit bool
	// Answered counts the submits that the upstream has taken since this instance started.
	Answered int
}

// Allowance is what an upstream may buy at one moment. It does not apply to
// polls, downloads, deliveries, cancels or stops.
type Allowance struct {
	// Closed is set if nothing may be sent, not even a resend.
	Closed *task.Pause
	// HeldBy is why no task leaves the line, or only a probe does. It is empty while the line moves,
	// however slowly.
	HeldBy task.Cause
	// Senders is the most submits that may be out at once.
	Senders int
	// Slots is the most tasks that may be under way, or zero for no limit.
	Slots int
	// Fits is how many more results there is room for.
	Fits int
	// Stalled is set if buying has stopped for a cause that may last. Stops then no longer wait for the unsent
	// tasks before them.
	Stalled bool
	// ResendAfter is how long the resend of an unknown task has to wait.
	ResendAfter time.Duration
	// HeldKinds are the kinds of task that are sent only as probes.
	HeldKinds []task.LossStreak
}

// Gate decides whether to buy, and how much. No other code does.
func (l Limits) Gate(c Conditions, now task.Time) Allowance {
	a := Allowance{Closed: c.closed(now), Fits: math.MaxInt32, HeldKinds: HeldKinds(c.Account)}
	for _, room := range c.Rooms {
		a.Fits = min(a.Fits, room.share(Buyer{c.AccountSnapshot, l.StoresBlobs}))
	}
	// Submits start slowly and grow by a third with each round, since all that are out when the plan's limit is
	// first met may be refused.
	senders := min(l.Workers, firstSenders+c.Answered/3)
	a.Senders = min(allowedCalls(c.Submits, senders, now), allowedCalls(c.Blobs, senders, now))

	slots, limited := l.Slots(c.AccountSnapshot, now)
	// Limit the slots only when room is short, since a limit makes the store count slots for each lease.
	if forRoom := c.Slots + c.Leased + min(a.Fits, 2*l.Workers); a.Fits < 2*l.Workers && (!limited || forRoom < slots) {
		slots, limited = forRoom, true
	}
	if a.Slots = slots; a.Closed != nil || a.Fits == 0 || limited && slots == 0 {
		a.Senders = 0
	}

	refusal := cmp.Or(c.Submits.Pause, &task.Pause{})
	switch {
	case a.Closed != nil:
		a.HeldBy = a.Closed.Cause
	case a.Fits == 0:
		a.HeldBy = task.UntrustedStore
	default:
		a.HeldBy = cmp.Or(c.Blobs.Pause, refusal).Cause
	}
	a.Stalled = a.Closed != nil || a.Fits == 0 || c.Blobs.Pause != nil || refusal.Cause == task.Credit
	// A lack of credit or room does not hold back a resend. The upstream may answer it as a duplicate, which
	// is the only way to a result that is already paid for.
	if a.Closed != nil {
		a.ResendAfter = probeCap
	} else if refusal.Cause == task.RateLimit {
		a.ResendAfter = max(refusal.ProbeAt.Sub(now), 0)
	}
	return a
}

// closed returns the most serious reason to send nothing at all, or nil.
func (c Conditions) closed(now task.Time) *task.Pause {
	switch {
	case c.Redis != nil && c.Redis.Unsafe(now):
		return &task.Pause{Cause: task.UntrustedStore, Detail: "Redis may lose what is bought", Since: now}
	case c.Loss != nil:
		return &task.Pause{Cause: task.UntrustedStore, Detail: "the store has lost data", Since: c.Loss.At}
	case c.ArchiveSplit:
		return &task.Pause{Cause: task.UntrustedStore, Detail: "the instances do not share one archive", Since: now}
	case c.Rename != nil:
		return &task.Pause{Cause: task.Renamed, Detail: "the upstream may have been renamed", Since: c.Rename.Since}
	default:
		return c.Held
	}
}

// Slots returns how many tasks the plan allows to be open, and whether that is limited.
func (l Limits) Slots(s task.AccountSnapshot, now task.Time) (n int, limited bool) {
	if s.Ceiling == nil {
		return l.MaxInFlight, l.MaxInFlight > 0
	}
	n = s.Ceiling.Tasks
	if probing := now.Sub(s.Ceiling.Pause.ProbeAt); probing >= 0 {
		// Allow one more task than the upstream has taken, until it refuses again. The number also grows with
		// time, or a raised limit would never be found where tasks end as fast as they start.
		n = max(n+int(probing/rampStep), s.Open) + 1
	}
	return min(n, cmp.Or(l.MaxInFlight, n)), true
}

// Crowded reports whether tasks wait for slots.
func (l Limits) Crowded(s task.AccountSnapshot, now task.Time) bool {
	n, limited := l.Slots(s, now)
	return limited && s.InLine > 0 && s.Held == nil && 2*s.Slots >= n
}

// allowedCalls returns how many calls may be out at once: none during a pause, one
// when it is time to probe, and twice as many each second after it is lifted.
func allowedCalls(gate task.Gate, workers int, now task.Time) int {
	switch {
	case gate.Pause == nil:
		return min(workers, 2<<min(max(now.Sub(gate.ReopenedAt), 0)/rampStep, 20))
	case now >= gate.Pause.ProbeAt:
		return 1
	default:
		return 0
	}
}
