package rules

import (
	"slices"
	"time"

	"github.com/gateway/gateway/internal/task"
)

const (
	// WebhookGrace is how long a webhook may follow the poll that found the outcome before it counts as
	// missed.
	WebhookGrace = 20 * time.Second
	// windowFloor is the least time between polls as a window closes.
	windowFloor = 1500 * time.Millisecond
	// expiredTries is how many failed polls an expired task gets after a request to poll it, unless it is
	// known to have a result.
	expiredTries = 10
	// HeadOfLine is a due time before any other.
	HeadOfLine task.Time = 1
)

// timetable chooses a task's next piece of work, and its time. Its one change to the task is to note that
// the task waits for a file.
type timetable struct{ *situation }

// schedule works out what is due next. It looks only at the task, so no rule can forget to schedule, and no
// order of inputs can leave an open task with nothing due.
func (s timetable) schedule() task.Work {
	switch {
	case s.Reason == task.Retrying:
		return timerAt(max(s.Poll.NotBefore, HeadOfLine))
	case s.State.Final():
		return s.scheduleSettled()
	case s.State == task.Expired && slices.ContainsFunc(s.Content.Files, task.StoredFile.Wanted) && !s.pollRequested():
		return task.Work{Lane: task.FileLane, At: s.Poll.NotBefore}
	case s.Reason == task.Restored || s.Held():
		return task.Work{}
	case s.Reason == task.StopTimer || s.Line.After != "" && s.now < s.Poll.NotBefore:
		return timerAt(s.Poll.NotBefore)
	case s.Line.After != "":
		return task.Work{Behind: s.Line.After}
	case s.Reason == task.ResourceBusy:
		if s.Next.Behind != "" {
			return task.Work{Behind: s.Next.Behind}
		}
		return timerAt(HeadOfLine)
	case s.sending() || s.State == task.Waiting && s.Send.Claim != nil:
		return timerAt(s.Send.Claim.Deadline)
	}

	step := s.policy.Plan(s.Task)
	switch {
	case s.State == task.Waiting:
		return s.scheduleSubmit(step)
	case s.State == task.Expired && (!s.needsPoll() || !s.canCall(step)):
		return task.Work{}
	case !s.canCall(step):
		return timerAt(s.giveUpAt())
	case s.earlyFilesPrecede():
		return task.Work{Lane: task.FileLane, At: s.Poll.EarlyFilesAt}
	}
	at := max(s.nextPoll(step), s.Poll.NotBefore)
	if s.Power.Stops != "" && step.Effect.Writes() {
		return task.Work{Lane: task.StopLane, At: at}
	}
	if s.policy.PollMax > 0 {
		step.Every = min(step.Every, s.policy.PollMax) // or the shared interval would overrule the setting
	}
	if every := task.Time(step.Every.Milliseconds()); every > 0 {
		at = (at + every - 1) / every * every
	}
	return task.Work{Lane: task.PollLane, At: at, Batch: step.Batch}
}

// needsPoll reports whether an expired task still needs a poll, because one was requested and has not been
// answered.
func (s timetable) needsPoll() bool {
	return s.pollRequested() || s.hasUnreadResult() || s.Poll.Failures > 0 && s.Poll.Failures < expiredTries
}

func timerAt(at task.Time) task.Work { return task.Work{Lane: task.TimerLane, At: at} }

// canCall reports whether the step can be made for a task that has been sent.
func (s *situation) canCall(step task.Step) bool {
	return step.Effect == task.Read || step.Effect == task.Cancel || step.Effect.Writes() && s.maySend(step)
}

func (s timetable) scheduleSubmit(step task.Step) task.Work {
	if step.Effect == task.Upload {
		if s.Reason != task.NeedsFile {
			s.Reason, s.Poll.Since = task.NeedsFile, s.now
		}
		return timerAt(s.Poll.Since.Add(s.giveUpAfter()))
	}
	lane, at := task.SubmitLane, s.CreatedAt
	if s.Power.Stops != "" {
		lane = task.StopLane
	}
	switch {
	case step.Effect == task.None: // its profile has changed, and may be changed back
		at = s.now.Add(MaxBackoff)
	case s.Poll.Failures > 0:
		at = s.Poll.LookedAt.Add(jitter(min(Backoff(s.Poll.Failures), fastCap), s.ID, s.Poll.Failures))
	case s.Line.Chained:
		at = HeadOfLine
	}
	return task.Work{Lane: lane, At: max(at, s.Poll.NotBefore)}
}

// nextPoll returns when to call about a task that the upstream has, or may have.
func (s timetable) nextPoll(step task.Step) task.Time {
	w := s.Poll
	if s.pollRequested() || step.Effect == task.Cancel {
		if s.Next.Lane == task.PollLane {
			return max(w.LookedAt, min(s.Next.At, s.now)) // an overdue poll keeps its place
		}
		return s.now
	}

	from := max(w.Since, w.LookedAt)
	first := w.LookedAt <= w.Since
	delay := s.policy.Polling.delay(s.Task)
	if setbacks := w.Failures + w.NotFounds; setbacks > 0 {
		from, delay = w.LookedAt, Backoff(setbacks)
	}
	if w.PollFirst {
		from, delay = w.LookedAt, Backoff(w.Cancels)
	}
	if w.PollFirst || s.Power.Stops != "" { // a cancel or a stop is pending, and the job is billed until it lands
		delay = min(delay, fastCap)
	}
	if first && s.policy.PollFirst > 0 {
		delay = min(delay, s.policy.PollFirst)
	}
	if s.policy.PollMax > 0 {
		delay = min(delay, s.policy.PollMax)
	}
	// This also applies after WindowClosesAt, since the job may still be running and its window not begun.
	if s.policy.Window > 0 {
		delay = min(delay, max(s.policy.Window/2, windowFloor))
	}
	// The time left in the window counts from the last poll, even if the task is scheduled to start later.
	looked := min(from, max(w.LookedAt, s.Send.At, s.now))
	if left := s.WindowClosesAt.Sub(looked); left > 0 {
		if soon := max(left/2, windowFloor); looked.Add(soon) < from.Add(delay) {
			from, delay = looked, soon
		}
	} else if s.policy.WindowFromCreation && looked < s.windowClosedBy() {
		delay = min(delay, fastCap) // it may close at any moment
	}
	at := from.Add(jitter(delay, s.ID, s.Polls+w.Failures))
	if giveUp := s.giveUpAt(); w.LookedAt < giveUp {
		at = min(at, giveUp)
	}
	return at
}
