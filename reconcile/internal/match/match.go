// Package match decides which of a vendor's jobs a task bought, when the reply to its submit was lost. It does
// no I/O and reads no clock. The scenarios in testdata show what is taken, and what is left to a person.
package match

import (
	"cmp"
	"time"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/reconcile/internal/rules"
)

const (
	// instanceSkew allows for the clocks of the instance that sent a task and the one that reads the list.
	instanceSkew = 2 * time.Second
	// A vendor may go on with a request after the connection has broken. A job that is created within grace of
	// that counts as created while the submit was out. Until lateGrace it could still be the task's.
	grace, lateGrace = 3 * time.Second, time.Minute
	// unknownSkew is how far off a vendor's clock is assumed to be at most, if its replies have no Date.
	unknownSkew = 5 * time.Minute
	// An outside job that is created within nearInput of a submit shows that somebody else buys the same input.
	nearInput = 5 * time.Minute
)

// Role says whether a sender may take a job.
type Role uint8

// The roles.
const (
	// Bystander takes no job, but may have bought one. It is an expired task, an attempt that was given up,
	// or a task of another upstream on the same account.
	Bystander Role = iota
	// Sending is a task whose submit is still out.
	Sending
	// Unknown takes a job by its tag or by its input.
	Unknown
	// Restored takes a job only by its tag, since it may have been bought at any time.
	Restored
)

// Sender is an attempt at a task that may have bought a job, and does not know its id.
type Sender struct {
	ID   task.ID
	App  string
	Tag  task.Tag
	Role Role
	task.Expected
	// The submit was out from From until To.
	From, To task.Time
}

// SenderOf describes the task's present attempt.
func SenderOf(t *task.Task, expected task.Expected, requestTimeout time.Duration, now task.Time) Sender {
	s := Sender{ID: t.ID, App: t.App, Tag: t.Tag(), Expected: expected, From: t.Send.At, To: t.Send.At.Add(rules.SendTimeout(t, requestTimeout))}
	switch claim := t.Send.Claim; {
	case t.Reason == task.Restored:
		s.Role, s.From, s.To = Restored, t.Send.UnsentAt, t.History[len(t.History)-1].At // the hold has a line
	case claim != nil && (t.State == task.Waiting || now < claim.Deadline):
		s.Role, s.To = Sending, claim.Deadline
	case t.State == task.Unknown:
		s.Role, s.To = Unknown, min(s.To, max(s.From, cmp.Or(t.Poll.LookedAt, s.To)))
	}
	return s
}

// Tagged reports whether the sender's job has its tag.
func (s *Sender) Tagged() bool { return s.Evidence >= task.ByInspectedTag }

// CanTake reports whether any job could be shown to be the sender's.
func (s *Sender) CanTake() bool {
	return s.infers() || (s.Role == Unknown || s.Role == Restored) && (s.Tagged() || s.CallsBack || s.Evidence == task.ByContents)
}

// infers reports whether the sender may take a job that has no tag.
func (s *Sender) infers() bool {
	return s.Role == Unknown && s.Evidence == task.ByInput && !s.CallsBack
}

// near is how long before and after its submit the sender looks for signs of an outside buyer.
func (s *Sender) near() time.Duration {
	if s.infers() {
		return nearInput
	}
	return 0
}

// Earliest is the first time at which the sender's job can have been created.
func (s *Sender) Earliest() task.Time { return s.From.Add(-instanceSkew) }

// Since is the oldest time of creation that a list must reach before the sender can take a job.
func (s *Sender) Since() task.Time { return s.Earliest().Add(-s.near()) }

// Job is one of the vendor's jobs.
type Job struct {
	task.ListedJob
	// It was created between From and To, by the gateway's clock. Unless Timed is set, that is a guess.
	From, To task.Time
	Timed    bool
	// Lag is the longest that the job can have taken to be listed.
	Lag time.Duration
}

// NoLagKnown is the Lag of a job that has no time of creation.
const NoLagKnown = 365 * 24 * time.Hour

// JobOf places a job that has just been listed in the gateway's time.
func JobOf(listed task.ListedJob, clock task.Clock, now task.Time) Job {
	if listed.CreatedAt == 0 {
		return Job{ListedJob: listed, To: now, Lag: NoLagKnown}
	}
	if !clock.Known {
		clock.Error = unknownSkew
	}
	at := clock.Local(listed.CreatedAt)
	from := at.Add(-clock.Error)
	return Job{ListedJob: listed, From: from, To: at.Add(time.Second + clock.Error), Timed: clock.Known, Lag: max(now.Sub(from), 0)}
}

// With adds what a later look at the job shows. It keeps what the vendor has deleted since, such as the input.
func (j Job) With(later task.ListedJob) Job {
	j.Status, j.State = cmp.Or(later.Status, j.Status), cmp.Or(later.State, j.State)
	j.Tag, j.Partial, j.Outside = cmp.Or(later.Tag, j.Tag), j.Partial && later.Partial, j.Outside || later.Outside
	j.Kind, j.Digest = cmp.Or(later.Kind, j.Kind), cmp.Or(later.Digest, j.Digest)
	j.Size, j.Hint = cmp.Or(later.Size, j.Size), cmp.Or(later.Hint, j.Hint)
	return j
}

func (j *Job) tagged() bool { return j.Tag != task.Tag{} }

// createdWithin reports whether the job may have been created while the submit was out, or so long after.
func (s *Sender) createdWithin(j *Job, after time.Duration) bool {
	return j.To >= s.Earliest() && j.From <= s.To.Add(after)
}

// mayHaveBought reports whether nothing rules out that the job is the sender's.
func (s *Sender) mayHaveBought(j *Job) bool {
	if j.tagged() {
		return j.Tag.Serial == s.Tag.Serial
	}
	return s.createdWithin(j, lateGrace) && !s.Contradicts(j.Marks) && (j.Partial || !s.Tagged())
}

// resembles reports whether the job is like the sender's and near its time, so that it counts against any equal
// job if an outsider bought it.
func (s *Sender) resembles(j *Job) bool {
	return s.infers() && !j.tagged() && s.sameInput(j) && j.To >= s.Since() && j.From <= s.To.Add(s.near())
}

// sameInput reports whether the job is known to have the sender's model and input.
func (s *Sender) sameInput(j *Job) bool {
	return s.Digest != task.Digest{} && s.Digest == j.Digest && s.Kind == j.Kind
}

// tagsContents reports whether the ids in the job's results have the sender's suffix.
func (s *Sender) tagsContents(j *Job) bool { return s.Evidence == task.ByContents && s.sameInput(j) }

// interchangeable reports whether each of two tasks would be as well served by the other's job.
func interchangeable(a, b *Sender) bool {
	return a.ID == b.ID || a.Expected == b.Expected && a.App == b.App && a.ID.Upstream() == b.ID.Upstream() && b.Role != Restored
}
