package redisstore

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/gateway/gateway/internal/task"
)

// entry is a task's place in a sorted set.
type entry struct {
	key, member string
	score       task.Time
}

// entries lists the sorted sets that t belongs to, apart from its lanes. A
// commit writes the difference between two such lists, so no index can drift
// from the tasks or outlive them.
func entries(t *task.Task) []entry {
	if t == nil {
		return nil
	}
	k, b, list := keysOf(t.ID), bucketOf(t), make([]entry, 0, 4+len(t.Labels))
	add := func(key string, score task.Time) { list = append(list, entry{key, t.ID.Serial(), score}) }
	add(k.bucket(b), 0)
	for name, value := range t.Labels {
		add(k.labelled(b, name, value), 0)
	}
	if t.App != "" {
		add(k.ofApp(b, t.App), 0)
	}
	if t.Group != "" {
		add(k.inGroup(b, t.Group), 0)
	}
	if t.HasFiles(task.FileKept) {
		add(k.withFiles(), 0)
	}
	if t.Reason == task.OverBudget {
		list = append(list, entry{k.held(*t.Billing.HeldBy), heldMember(t), 0})
	}
	if t.HoldsSlot() {
		add(k.slots(), t.WindowClosesAt)
	}
	for _, c := range task.AttentionReasons {
		if from, raised := t.Raises(c); raised {
			add(k.concern(c), from)
		}
	}
	for _, d := range t.Outbox {
		add(k.owed(d.Subscriber), 0)
	}
	switch {
	case t.Power.Stops != "" && t.Blocked():
		add(k.blockedStops(), 0)
	case t.Power.Stops != "" && t.State == task.Succeeded:
		add(k.stopped(t.Power.Stops), t.Send.At)
	}
	if t.Next.Batch != "" {
		add(k.batch(t.Next.Batch), t.Next.At)
	}
	if t.State.Ended() {
		add(k.settled(t.SettledBy), t.SettledAt)
	}
	if t.Idle() {
		add(k.idle(), t.SettledAt)
	}
	return list
}

// names are what a task can be looked up by.
type names struct{ app, key, upstreamID string }

func namesOf(t *task.Task) names { return names{t.App, t.Key, t.UpstreamID} }

func lookups(t *task.Task) (list []lookup) {
	if t == nil {
		return nil
	}
	k := keysOf(t.ID)
	if t.Key != "" {
		list = append(list, k.byKey(t.App, t.Key))
	}
	if t.Key != "" && t.App != "" {
		list = append(list, k.byKeyOfAnyApp(t.Key))
	}
	if t.UpstreamID != "" {
		list = append(list, k.byUpstreamID(t.UpstreamID))
	}
	return list
}

// laneEntry is a task's place in a lane.
type laneEntry struct {
	lane   task.Lane
	member string
	at     task.Time
}

func laneEntries(t *task.Task) []laneEntry {
	if t == nil {
		return nil
	}
	var list []laneEntry
	add := func(lane task.Lane) {
		at, ok := t.Due(lane)
		a := laneEntry{lane, t.ID.Serial(), at}
		if lane == task.SubmitLane {
			a.member = placeInLine(t)
		}
		if ok && !slices.Contains(list, a) {
			list = append(list, a)
		}
	}
	if t.Next.Lane != "" {
		add(t.Next.Lane)
	}
	if t.Poll.EarlyFilesAt != 0 {
		add(task.FileLane)
	}
	for _, d := range t.Outbox {
		add(task.DeliveryLane(d.Subscriber))
	}
	return list
}

// placeInLine sorts by priority, application, turn and then age, in the widths that
// lease.lua knows: 3, 12, 12, and 13 before the serial.
func placeInLine(t *task.Task) string {
	app, turn := sha256.Sum256([]byte(t.App)), sha256.Sum256([]byte(t.Line.Turn))
	return fmt.Sprintf("%03d%x%x%013d%s", 200-t.Line.Priority, app[:6], turn[:6], t.Next.At, t.ID.Serial())
}

// wantsResource reports whether t holds or awaits a resource.
func wantsResource(t *task.Task) bool { return t != nil && t.Line.Resource != "" && !t.State.Ended() }

func ended(t *task.Task) bool { return t != nil && t.State.Ended() }

// behind returns the task that t is parked behind, if any.
func behind(t *task.Task) task.ID {
	if t == nil {
		return ""
	}
	return t.Next.Behind
}
