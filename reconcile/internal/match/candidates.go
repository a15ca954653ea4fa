package match

import (
	"cmp"
	"slices"

	"github.com/gateway/gateway/internal/task"
)

// Sign is something that speaks for a job's being a task's.
type Sign string

// The signs.
const (
	SameTag        Sign = "tag"
	EarlierAttempt Sign = "earlier_attempt"
	SameInput      Sign = "input"
	SameRequestIDs Sign = "request_ids"
	SameHint       Sign = "part_of_input"
	SameSize       Sign = "size"
	SameKind       Sign = "kind"
	// SameTime means that the job was created while the submit was out.
	SameTime Sign = "time"
)

// signs lists them all, strongest first.
var signs = []Sign{SameTag, EarlierAttempt, SameInput, SameRequestIDs, SameHint, SameSize, SameKind, SameTime}

// Candidate is a job that a person may choose for a task.
type Candidate struct {
	Job Job
	// Signs has the strongest first.
	Signs []Sign
	// Rivals are the other tasks that may have bought the job.
	Rivals []task.ID
}

// Candidates returns the jobs that the sender may have bought, likeliest first.
func Candidates(s Sender, all []Sender, jobs []Job) (candidates []Candidate) {
	index := Index(all)
	for _, j := range jobs {
		if !s.mayHaveBought(&j) {
			continue
		}
		c := Candidate{Job: j, Signs: slices.DeleteFunc(slices.Clone(signs), func(sign Sign) bool { return !s.has(sign, &j) })}
		for rival := range index.Of(&j) {
			if rival.ID != s.ID {
				c.Rivals = append(c.Rivals, rival.ID)
			}
		}
		slices.Sort(c.Rivals)
		c.Rivals = slices.Compact(c.Rivals)
		candidates = append(candidates, c)
	}
	slices.SortFunc(candidates, func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(b.weight(), a.weight()), cmp.Compare(a.Job.From, b.Job.From), cmp.Compare(a.Job.ID, b.Job.ID))
	})
	return candidates
}

// weight lets each sign outweigh all the weaker ones together.
func (c Candidate) weight() (weight int) {
	for _, sign := range c.Signs {
		weight |= 1 << (len(signs) - slices.Index(signs, sign))
	}
	return weight
}

func (s *Sender) has(sign Sign, j *Job) bool {
	switch sign {
	case SameTag:
		return j.tagged() && j.Tag.Resubmits >= s.Tag.Resubmits || s.tagsContents(j)
	case EarlierAttempt:
		return j.tagged() && j.Tag.Resubmits < s.Tag.Resubmits
	case SameInput:
		return s.Size == 0 && same(s.Digest, j.Digest)
	case SameRequestIDs:
		return s.Size > 0 && same(s.Digest, j.Digest)
	case SameHint:
		return same(s.Hint, j.Hint)
	case SameSize:
		return same(s.Size, j.Size)
	case SameKind:
		return same(s.Kind, j.Kind)
	default:
		return s.Role != Restored && j.Timed && s.createdWithin(j, grace)
	}
}

func same[T comparable](a, b T) bool {
	var unknown T
	return a != unknown && a == b
}

// Fits reports whether the job has the sender's tag, or its model and whole input. Such a job serves the task
// whenever it was bought.
func (s *Sender) Fits(j Job) bool {
	return j.Tag.Serial == s.Tag.Serial || s.tagsContents(&j) || s.Evidence == task.ByInput && s.sameInput(&j) && !j.tagged()
}

// Mismatch says why an inspected job is plainly not the sender's, or returns "". It does not say whose the job is.
func (s *Sender) Mismatch(j Job) string {
	switch {
	case s.Fits(j):
		return ""
	case j.tagged():
		return "it has another task's tag"
	case s.Contradicts(task.Marks{Kind: j.Kind}):
		return "it is for another model or kind of job"
	case s.Contradicts(j.Marks):
		return "it has another input"
	case s.Tagged() && !j.Partial:
		return "it lacks the task's tag"
	case !j.Timed || s.createdWithin(&j, lateGrace):
		return ""
	case j.To < s.Earliest():
		return "it was created before the task"
	default:
		return "it was created after the task's submit had ended"
	}
}
