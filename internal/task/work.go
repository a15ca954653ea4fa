package task

import (
	"slices"
	"strings"
)

// Lane is a line of due work. Lanes are leased separately, so that one never
// blocks another.
type Lane string

// The lanes of every upstream. Each subscriber has one more.
const (
	// SubmitLane starts new work, and so needs a free slot upstream.
	SubmitLane Lane = "submit"
	// StopLane switches off resources that are being billed. It is paused only when polls are.
	StopLane Lane = "stop"
	// PollLane follows up on work that the upstream has, or may have.
	PollLane Lane = "poll"
	// FileLane keeps the files that results link to. It is outside the rate, and never paused.
	FileLane Lane = "file"
	// TimerLane makes no call, and so is outside the rate and never paused.
	TimerLane Lane = "timer"
)

const deliveryPrefix = "deliver:"

// DeliveryLane returns the subscriber's lane.
func DeliveryLane(subscriber string) Lane { return Lane(deliveryPrefix + subscriber) }

// Subscriber returns the subscriber of a delivery lane.
func (l Lane) Subscriber() (string, bool) { return strings.CutPrefix(string(l), deliveryPrefix) }

// Work is what is due next for a task. The zero Work is nothing.
type Work struct {
	Lane Lane
	At   Time
	// Batch is the planned Step's Batch.
	Batch string
	// Behind is the task that this task waits for. It is in no lane until that task ends, and then falls due
	// in TimerLane.
	Behind ID
}

// Due returns when the task next needs the lane, if it does.
func (t *Task) Due(lane Lane) (at Time, ok bool) {
	if lane == FileLane && t.Poll.EarlyFilesAt != 0 { // They do not wait for a poll, which may be paused.
		return t.Poll.EarlyFilesAt, slices.ContainsFunc(t.Content.EarlyFiles, t.Downloads)
	}
	subscriber, delivers := lane.Subscriber()
	if !delivers {
		return t.Next.At, t.Next.Lane == lane
	}
	for _, d := range t.Outbox {
		if d.Subscriber == subscriber && !d.Dead() && (!ok || d.DueAt < at) {
			at, ok = d.DueAt, true
		}
	}
	return at, ok
}

// Quota is how much of a lane a scheduler may lease.
type Quota struct {
	Lane Lane
	// Leases is the most that may be out at once, over all instances.
	Leases int
	// Until is when a lease taken now lapses.
	Until Time
	// Slots, if set, is the most tasks that may hold a slot or be about to.
	Slots int
	// Batch, if set, is the most leases to take now. Unlike Slots, it does not allow
	// more when tasks end between the count and the lease.
	Batch int
	// Metered lanes share the upstream's rate.
	Metered bool
	// Version is that of the AccountSnapshot which allowed the submits. None is leased if the account has changed
	// since, as by a pause. Other lanes ignore it.
	Version string
}

// Lease is the right to do a task's work in a lane. Only its owner can renew or end it, so a job that has
// outlived its lease cannot end another job's lease.
type Lease struct {
	Lane  Lane   `json:"lane"`
	Owner string `json:"owner"`
}

// Job is leased work on its way to a worker. It carries identities only: the
// worker reads the tasks afresh, so a stale or repeated job does no harm.
type Job struct {
	Lease
	// IDs holds one task, or several whose reads can be shared.
	IDs []ID `json:"ids"`
	// At is when the work is due, and Until when its lease lapses.
	At    Time `json:"at"`
	Until Time `json:"until"`
	// Batch is set once the job has the sole right to read that batch.
	Batch string `json:"-"`
}
