package match

import (
	"cmp"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/task"
)

// patience is how long equal tasks wait for a job each, before the first of them take the jobs that there are.
const patience = time.Minute

// Walk says how much of the vendor's list was read.
type Walk struct {
	// Began is when the first page was asked for, and Since is how far back the walk was to go.
	Began, Since task.Time
	// Complete is set if it got there.
	Complete bool
	// Through is the time of creation up to which the list has caught up, judged by the job that it has shown
	// soonest. Until then, a colleague's equal job may be listed while the task's own is not yet.
	Through task.Time
}

// Covers reports whether the walk was over all the time in which the sender's job would have been created.
func (w Walk) Covers(s *Sender) bool {
	return s.Role != Sending && w.Since <= s.Since() && s.To.Add(grace) <= w.Began
}

// Behind returns how far the list has yet to catch up before it can show every job of the sender's time.
func (w Walk) Behind(s *Sender) time.Duration { return s.To.Add(grace).Sub(w.Through) }

// Choice gives a sender a job.
type Choice struct {
	Sender Sender
	Job    Job
}

// Choose gives jobs to the senders where no other reading is possible. The jobs are those that no task has,
// each once. The senders are all that may have bought one of them.
func Choose(w Walk, senders []Sender, jobs []Job) []Choice {
	jobs = slices.Clone(jobs)
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.ID, b.ID)) })
	index := Index(senders)
	readTagsInContents(index, jobs)
	choices := byTag(index, jobs)
	if w.Complete { // otherwise a second job with the same input may be on a page that was not read
		barred := sharedWithOutsiders(index, jobs)
		for _, c := range choices { // a task that has found its tag needs no equal job
			barred[c.Sender.Tag] = true
		}
		for _, c := range clusters(w, index, jobs) {
			choices = append(choices, slices.DeleteFunc(c.choose(w), func(c Choice) bool { return barred[c.Sender.Tag] })...)
		}
	}
	return choices
}

// readTagsInContents gives each batch the tag of the sender whose suffix is in its results. The suffix is too short
// to be read as a tag by itself.
func readTagsInContents(index Senders, jobs []Job) {
	for i := range jobs {
		for s := range index.where(&jobs[i], (*Sender).tagsContents) {
			if s.Tag.Resubmits >= jobs[i].Tag.Resubmits && s.createdWithin(&jobs[i], lateGrace) {
				jobs[i].Tag = s.Tag
			}
		}
	}
}

// byTag gives each sender the first job of its latest attempt. That attempt can be later than the sender
// knows, if the store was restored. The job of an earlier attempt is left alone, since it was given up.
func byTag(index Senders, jobs []Job) (choices []Choice) {
	chosen := map[*Sender]int{}
	for _, j := range jobs {
		for _, s := range index.bySerial[j.Tag.Serial] {
			switch i, has := chosen[s]; {
			case s.Role != Unknown && s.Role != Restored || j.Tag.Resubmits < s.Tag.Resubmits:
			case !has:
				chosen[s], choices = len(choices), append(choices, Choice{*s, j})
			case j.Tag.Resubmits > choices[i].Job.Tag.Resubmits:
				choices[i].Job = j
			}
		}
	}
	return choices
}

// sharedWithOutsiders returns the attempts whose input somebody outside the gateway is seen to buy too. Their own
// jobs may be missing from the list, so even the only job that fits could be the outsider's. A sender accounts for
// one job at most, and a job that none accounts for is an outsider's. The jobs must be in order, oldest first.
func sharedWithOutsiders(index Senders, jobs []Job) map[task.Tag]bool {
	shared, accounted := map[task.Tag]bool{}, map[*Sender]bool{}
	for i := range jobs {
		j := &jobs[i]
		var buyer *Sender
		for s := range index.Of(j) {
			if !accounted[s] && (buyer == nil || s.To < buyer.To) {
				buyer = s
			}
		}
		if buyer != nil && (j.tagged() || !j.Outside) {
			accounted[buyer] = true
			continue
		}
		for s := range index.where(j, (*Sender).resembles) {
			shared[s.Tag] = true
		}
	}
	return shared
}

// claim is a job without a tag, with the unknown tasks whose submits were out when it was created.
type claim struct {
	job     *Job
	senders []*Sender
	// disputed is set if the job cannot be shown to belong to these tasks, or if it matters to which of them.
	disputed bool
	// premature is set if a task that may have bought the job has yet to get its reply, or its search.
	premature bool
}

func claimOf(w Walk, index Senders, j *Job) claim {
	c := claim{job: j}
	var others []*Sender
	for s := range index.Of(j) {
		switch {
		case s.Role != Bystander && s.Role != Restored && (!w.Covers(s) || w.Behind(s) > 0):
			c.premature = true
		case s.Role == Unknown && s.createdWithin(j, grace):
			c.senders = append(c.senders, s)
		default:
			others = append(others, s)
		}
	}
	if len(c.senders) > 0 {
		first := c.senders[0]
		c.disputed = !j.Timed || j.Partial || !first.infers() || !first.sameInput(j) ||
			slices.ContainsFunc(append(others, c.senders...), func(s *Sender) bool { return !interchangeable(first, s) })
	}
	return c
}

// cluster holds the claims that depend on each other through the senders that they share, oldest job first.
type cluster []claim

func clusters(w Walk, index Senders, jobs []Job) []cluster {
	leader := map[*Sender]*Sender{}
	find := func(s *Sender) *Sender {
		root := s
		for leader[root] != nil {
			root = leader[root]
		}
		for s != root {
			s, leader[s] = leader[s], root
		}
		return root
	}
	var claims []claim
	for i := range jobs {
		if jobs[i].tagged() {
			continue
		}
		if c := claimOf(w, index, &jobs[i]); len(c.senders) > 0 {
			claims = append(claims, c)
			first := find(c.senders[0])
			for _, s := range c.senders[1:] {
				if other := find(s); other != first {
					leader[other] = first
				}
			}
		}
	}
	var all []cluster
	place := map[*Sender]int{}
	for _, c := range claims {
		root := find(c.senders[0])
		if _, known := place[root]; !known {
			place[root], all = len(all), append(all, nil)
		}
		all[place[root]] = append(all[place[root]], c)
	}
	return all
}

// choose gives each job to the task that came back first among those that are left, which serves as many as
// can be served. If a job is left over, somebody else bought one of them, and nothing says which.
func (c cluster) choose(w Walk) (choices []Choice) {
	served := map[*Sender]bool{}
	settled := true
	for _, claim := range c {
		var next *Sender
		for _, s := range claim.senders {
			if served[s] {
				continue
			}
			if served[s] = false; next == nil || s.To < next.To {
				next = s
			}
		}
		switch {
		case claim.disputed:
			return nil
		case claim.premature:
			settled = false
		case next == nil:
			return nil
		default:
			served[next], choices = true, append(choices, Choice{*next, *claim.job})
		}
	}
	if settled && len(choices) == len(served) {
		return choices
	}
	// A task's own job may still come, and need not fit the task whose job it would take now.
	return slices.DeleteFunc(choices, func(c Choice) bool { return w.Through < c.Job.To.Add(patience) })
}

// Unfound returns the senders that a complete walk has covered, and for which it shows no job at all. That does
// not prove that they have none.
func Unfound(w Walk, senders []Sender, jobs []Job) (unfound []Sender) {
	index, found := Index(senders), map[*Sender]bool{}
	for i := range jobs {
		for s := range index.Of(&jobs[i]) {
			found[s] = true
		}
	}
	for _, s := range index.all {
		if w.Complete && w.Covers(s) && !found[s] {
			unfound = append(unfound, *s)
		}
	}
	return unfound
}
