package match_test

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/reconcile/internal/match"
)

var (
	runs      = flag.Int("simulation.runs", 200, "how many seeds the simulation plays")
	callbacks = flag.Bool("simulation.callbacks", true, "whether half of the accounts that list inputs also show callback URLs")
)

// TestSimulation plays accounts on which three applications, two upstreams and a colleague buy the same few
// inputs. Replies and requests are lost, the list lags, skips and repeats, and every clock is off.
func TestSimulation(t *testing.T) {
	var total outcome
	for seed := range uint64(*runs) {
		o := newWorld(seed).play(match.Choose)
		require.Empty(t, o.faults, "seed %d", seed)
		total.lost, total.taken, total.lookalikes = total.lost+o.lost, total.taken+o.taken, total.lookalikes+o.lookalikes
	}
	t.Logf("%d lost replies; %d jobs taken, of which %d were a colleague's with the task's whole input", total.lost, total.taken, total.lookalikes)
	assert.Greater(t, total.taken, total.lost/3)
}

func TestTheSimulationCatchesCarelessMatchers(t *testing.T) {
	without := func(drop func(match.Sender) bool) matcher {
		return func(w match.Walk, senders []match.Sender, jobs []match.Job) []match.Choice {
			return match.Choose(w, slices.DeleteFunc(slices.Clone(senders), drop), jobs)
		}
	}
	for name, c := range map[string]struct {
		choose matcher
		fault  string
	}{
		"takes the first job of equal input":         {firstOfEqualInput, "took a colleague's job"},
		"takes the first, also across applications":  {firstOfEqualInput, "took another application's job"},
		"takes the first batch of equal size":        {firstOfEqualSize, "took a job with another input"},
		"forgets the submits that are still out":     {without(func(s match.Sender) bool { return s.Role == match.Sending }), "took another application's job"},
		"forgets other upstreams and older attempts": {without(func(s match.Sender) bool { return s.Role == match.Bystander }), "took another upstream's job"},
		"does not wait for a list that lags":         {withoutLag, "took a colleague's job"},
		"ignores the colleague's other purchases":    {onlyJobsOfTheSubmits, "took a colleague's job"},
		"takes nothing": {without(func(match.Sender) bool { return true }), "missed a job that was plainly its own"},
	} {
		caught := false
		for seed := uint64(0); seed < 300 && !caught; seed++ {
			caught = slices.Contains(newWorld(seed).play(c.choose).faults, c.fault)
		}
		assert.True(t, caught, "a matcher that %s never %s", name, c.fault)
	}
}

type matcher func(match.Walk, []match.Sender, []match.Job) []match.Choice

func withoutLag(w match.Walk, senders []match.Sender, jobs []match.Job) []match.Choice {
	w.Through = w.Began
	return match.Choose(w, senders, jobs)
}

func onlyJobsOfTheSubmits(w match.Walk, senders []match.Sender, jobs []match.Job) []match.Choice {
	return match.Choose(w, senders, slices.DeleteFunc(jobs, func(j match.Job) bool {
		return !slices.ContainsFunc(senders, func(s match.Sender) bool { return j.To >= s.Earliest() && j.From <= s.To.Add(time.Minute) })
	}))
}

func firstOfEqualInput(_ match.Walk, senders []match.Sender, jobs []match.Job) (choices []match.Choice) {
	for _, s := range senders {
		i := slices.IndexFunc(jobs, func(j match.Job) bool { return j.Digest == s.Digest && j.To >= s.Earliest() })
		if s.Role == match.Unknown && i >= 0 {
			choices, jobs = append(choices, match.Choice{Sender: s, Job: jobs[i]}), slices.Delete(jobs, i, i+1)
		}
	}
	return choices
}

func firstOfEqualSize(w match.Walk, senders []match.Sender, jobs []match.Job) []match.Choice {
	senders = slices.Clone(senders)
	for i, s := range senders {
		senders[i].Digest = sha256.Sum256(fmt.Append(nil, s.Size))
	}
	for i, j := range jobs {
		jobs[i].Digest = sha256.Sum256(fmt.Append(nil, j.Size))
	}
	return firstOfEqualInput(w, senders, jobs)
}

const (
	buying, searching = 10 * time.Minute, 5 * time.Minute
	timeout           = 30 * time.Second
)

// purchase is a submit of the gateway's or of a colleague's. Its times are true ones.
type purchase struct {
	// sender is zero for a colleague. Its times are by the clock of the instance that sent it.
	sender match.Sender
	// prompt is the whole input. For a batch, the digest covers less.
	prompt         int
	sentAt, backAt task.Time
	lost           bool
	// givenUpAt is when an operator resubmits the task, if one does.
	givenUpAt task.Time
	// job is zero if the request was lost.
	job                          task.ListedJob
	createdAt, listedAt, endedAt task.Time
	served, taken                bool
}

func (p *purchase) colleagues() bool { return p.sender.ID == "" }

type world struct {
	*rand.Rand
	evidence task.Evidence
	// callsBack is set if jobs show the callback URL that the gateway sends, as Replicate's do with a public_url.
	callsBack   bool
	vendorAhead time.Duration
	// The list shows each job after lag, or if it is erratic after any time up to that.
	lag       time.Duration
	erratic   bool
	instances [3]instance
	purchases []*purchase
}

type instance struct {
	ahead time.Duration
	seen  map[string]match.Job
	lag   time.Duration
}

func (w *world) tags() bool { return w.evidence != task.ByInput || w.callsBack }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.Int64N(int64(d))) }

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0))}
	w.evidence = []task.Evidence{task.ByInput, task.ByInput, task.ByContents, task.ByListedTag}[seed%4]
	w.callsBack = *callbacks && seed%8 == 1
	w.vendorAhead = w.upTo(2*time.Hour) - time.Hour
	w.lag, w.erratic = w.upTo(40*time.Second), w.IntN(2) == 0
	for i := range w.instances {
		w.instances[i] = instance{w.upTo(time.Second), map[string]match.Job{}, match.NoLagKnown}
	}
	// Purchases come in bursts, so that equal ones are out together.
	prompts, at := 2+w.IntN(20), start
	for n := range 60 {
		if w.IntN(5) == 0 {
			at = start.Add(w.upTo(buying))
		}
		w.buy(n, w.IntN(prompts), at.Add(w.upTo(4*time.Second)))
	}
	return w
}

func (w *world) buy(n, prompt int, at task.Time) {
	p := &purchase{prompt: prompt, sentAt: at, backAt: at.Add(w.upTo(2 * time.Second)), lost: w.IntN(3) == 0}
	if w.IntN(5) == 0 {
		p.backAt = at.Add(w.upTo(timeout))
	}
	p.createdAt = at.Add(w.upTo(p.backAt.Sub(at) + time.Millisecond))
	if p.lost && w.IntN(10) == 0 { // the vendor went on after the connection broke
		p.createdAt = p.backAt.Add(w.upTo(40 * time.Second))
	}
	if p.listedAt, p.endedAt = p.createdAt.Add(w.lag), p.createdAt.Add(w.upTo(time.Minute)); w.erratic {
		p.listedAt = p.createdAt.Add(w.upTo(w.lag))
	}
	marks := task.Marks{Digest: sha256.Sum256(fmt.Append(nil, prompt))}
	if w.evidence == task.ByContents {
		marks = task.Marks{Size: 1 + prompt/2%3, Digest: sha256.Sum256(fmt.Append(nil, prompt/2))}
	}
	p.job = task.ListedJob{ID: fmt.Sprint("job-", n), CreatedAt: p.createdAt.Add(w.vendorAhead) / 1000 * 1000, Marks: marks}
	if w.purchases = append(w.purchases, p); w.IntN(8) == 0 {
		return
	}

	tag, ahead := task.Tag{Serial: fmt.Sprintf("%026d", n)}, w.instances[w.IntN(len(w.instances))].ahead
	p.sender = match.Sender{
		ID: task.JoinID([]string{"up", "up", "up", "other"}[w.IntN(4)], tag.Serial), App: []string{"", "", "shop", "blog"}[w.IntN(4)], Tag: tag,
		Expected: task.Expected{Evidence: w.evidence, CallsBack: w.callsBack, Marks: marks}, From: p.sentAt.Add(ahead), To: p.backAt.Add(ahead),
	}
	if w.evidence == task.ByContents {
		p.job.Digest = sha256.Sum256(fmt.Append(nil, prompt/2, tag))
		p.sender.Digest = p.job.Digest
	} else if w.tags() {
		p.job.Tag = tag
	}
	if p.lost && w.IntN(4) == 0 {
		p.job = task.ListedJob{}
	}
	if p.lost && w.IntN(10) == 0 {
		p.givenUpAt = p.backAt.Add(w.upTo(20 * time.Second))
	}
}

type outcome struct {
	faults                  []string
	lost, taken, lookalikes int
}

func (w *world) play(choose matcher) (o outcome) {
	for now := start; now < start.Add(buying+searching); now = now.Add(match.Gap + w.upTo(match.Gap)) {
		in := &w.instances[w.IntN(len(w.instances))]
		walk := match.Walk{Began: now.Add(in.ahead), Complete: w.IntN(10) > 0}
		w.read(in, now, walk.Complete)
		walk.Through = walk.Began.Add(-in.lag)
		senders := w.senders(now)
		for _, c := range choose(walk, senders, w.unowned(in, now)) {
			w.judge(&o, in, now, senders, c)
		}
	}
	for _, p := range w.purchases {
		if p.colleagues() || !p.lost || p.job.ID == "" || p.sender.ID.Upstream() != "up" || p.givenUpAt != 0 {
			continue
		}
		if o.lost++; !p.served && w.isPlain(p) {
			o.faults = append(o.faults, "missed a job that was plainly its own")
		}
	}
	return o
}

func (w *world) read(in *instance, now task.Time, complete bool) {
	const clockError = 500 * time.Millisecond
	clock := task.Clock{Known: true, Ahead: w.vendorAhead - in.ahead + w.upTo(2*clockError) - clockError, Error: clockError}
	for _, p := range w.purchases {
		if skipped := w.erratic && w.IntN(10) == 0 || !complete && w.IntN(2) == 0; skipped || p.job.ID == "" || now < p.listedAt {
			continue
		}
		listed := p.job
		if w.evidence == task.ByContents && now < p.endedAt {
			listed.Digest, listed.Partial = task.Digest{}, true
		}
		if known, ok := in.seen[listed.ID]; ok {
			in.seen[listed.ID] = known.With(listed)
		} else {
			in.seen[listed.ID] = match.JobOf(listed, clock, now.Add(in.ahead))
			in.lag = min(in.lag, in.seen[listed.ID].Lag)
		}
	}
}

func (w *world) senders(now task.Time) (senders []match.Sender) {
	for _, p := range w.purchases {
		s := p.sender
		switch {
		case p.colleagues() || now < p.sentAt || p.served || !p.lost && now >= p.backAt:
			continue
		case now < p.backAt:
			s.Role, s.To = match.Sending, s.From.Add(timeout)
		case p.givenUpAt == 0 || now < p.givenUpAt:
			s.Role = match.Unknown
		}
		if s.ID.Upstream() != "up" {
			s.Role = match.Bystander
		}
		senders = append(senders, s)
	}
	return senders
}

func (w *world) unowned(in *instance, now task.Time) (jobs []match.Job) {
	for _, p := range w.purchases {
		if p.taken || !p.colleagues() && !p.lost && now >= p.backAt {
			delete(in.seen, p.job.ID)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(in.seen)) {
		jobs = append(jobs, in.seen[id])
	}
	return jobs
}

func (w *world) judge(o *outcome, in *instance, now task.Time, senders []match.Sender, c match.Choice) {
	taker := w.purchases[slices.IndexFunc(w.purchases, func(p *purchase) bool { return p.sender.ID == c.Sender.ID })]
	buyer := w.purchases[slices.IndexFunc(w.purchases, func(p *purchase) bool { return p.job.ID == c.Job.ID })]
	var fault string
	switch {
	case taker.served || buyer.taken:
		fault = "took twice"
	case buyer.colleagues() && (!w.isLookalike(in, taker, buyer) || w.showsOutsider(in, senders, taker)):
		fault = "took a colleague's job"
	case buyer.colleagues() && buyer.prompt == taker.prompt:
		o.lookalikes++
	case buyer.prompt != taker.prompt:
		fault = "took a job with another input"
	case buyer.sender.ID.Upstream() != "up":
		fault = "took another upstream's job"
	case buyer.sender.App != taker.sender.App:
		fault = "took another application's job"
	case now < buyer.backAt:
		fault = "took the job of a submit that was still out"
	}
	if o.taken++; fault != "" {
		o.faults = append(o.faults, fault)
	}
	taker.served, buyer.taken = true, true
}

// margin allows for the grace, the rounding of times, and the clocks' errors.
const margin = 7 * time.Second

// near is how far from a submit an outsider's equal job must stop a recovery.
const near = 5 * time.Minute

// isLookalike reports whether a colleague's job looks like the task's: tasks have no tag, it has the same marks and
// time, and the task or one of its equals has no timely job, or one that an erratic list has not shown.
func (w *world) isLookalike(in *instance, taker, colleague *purchase) bool {
	if w.tags() || colleague.job.Marks != taker.sender.Marks ||
		colleague.createdAt < taker.sentAt.Add(-margin) || colleague.createdAt > taker.backAt.Add(margin) {
		return false
	}
	return slices.ContainsFunc(w.purchases, func(p *purchase) bool {
		_, shown := in.seen[p.job.ID]
		equal := p.sender.Marks == taker.sender.Marks && p.sender.App == taker.sender.App && p.sentAt.Sub(taker.sentAt).Abs() < time.Minute
		return equal && p.lost && (p.job.ID == "" || p.createdAt > p.backAt || w.erratic && !shown && !p.taken)
	})
}

// showsOutsider reports whether the list has shown that somebody else buys the task's input near its time: in some
// period it has more such jobs without a task than there are submits that could have bought them.
func (w *world) showsOutsider(in *instance, senders []match.Sender, taker *purchase) bool {
	var created []task.Time
	for _, p := range w.purchases {
		j, shown := in.seen[p.job.ID]
		if shown && !j.Partial && j.Marks == taker.sender.Marks && p.createdAt.Sub(taker.sentAt).Abs() < near-time.Minute-margin {
			created = append(created, p.createdAt)
		}
	}
	slices.Sort(created)
	for first := range created {
		for last := first; last < len(created); last++ {
			buyers := 0
			for _, s := range senders {
				if s.Marks == taker.sender.Marks && s.From <= created[last].Add(margin) && created[first] <= s.To.Add(time.Minute+margin) {
					buyers++
				}
			}
			if last-first+1 > buyers {
				return true
			}
		}
	}
	return false
}

// isPlain reports whether the purchase's job has a tag, or was created in time with no equal one near it. Whatever
// else the colleague buys must not stop its recovery.
func (w *world) isPlain(p *purchase) bool {
	return w.tags() || p.createdAt <= p.backAt && !slices.ContainsFunc(w.purchases, func(other *purchase) bool {
		equal := other.sender.Marks == p.sender.Marks || other.job.Marks == p.sender.Marks
		apart := other.sentAt.Sub(p.sentAt).Abs()
		return other != p && equal && (other.lost && apart < 2*time.Minute || other.colleagues() && apart < near+2*time.Minute)
	})
}
