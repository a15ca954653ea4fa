package profile

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
)

// jobSpec says where things are in the vendor's record of a job: an item of its list, or a poll's reply.
type jobSpec struct {
	// ID is needed only if it is not where a poll has it.
	ID      sources `yaml:"id"`
	Created sources `yaml:"created"`
	// Status and States are for a list whose items the poll's rules cannot read.
	Status sources                 `yaml:"status"`
	States map[task.State][]string `yaml:"states"`
	// Tag has the submit's tag or, if the submit takes none, its callback URL.
	Tag   sources   `yaml:"tag"`
	Kind  kindMark  `yaml:"kind"`
	Input inputMark `yaml:"input"`
	Hint  hintMark  `yaml:"hint"`
	// Size is the sum of its places.
	Size sources `yaml:"size"`
	Cost sources `yaml:"cost"`
	// Outside recognises a job that the gateway cannot have bought, unless the job has a tag.
	Outside []lineTest `yaml:"outside"`
}

// kindMark is where a record has what the profile's kind finds in a request.
type kindMark struct {
	At sources `yaml:"at"`
	// Part, if set, finds what is compared in both. A value without such a part is passed over.
	Part pattern `yaml:"part"`
}

// inputMark pairs the place of the whole input in a record with its place in the submit.
type inputMark struct {
	At   sources `yaml:"at"`
	Sent sources `yaml:"sent"`
	// Omits matches the texts that the vendor does not keep, such as files within the input.
	Omits pattern `yaml:"omits"`
}

// hintMark pairs the place of one value in a record with its place in the submit.
type hintMark struct {
	At   sources `yaml:"at"`
	Sent sources `yaml:"sent"`
}

func (k kindMark) partOf(value string) string {
	if k.Part.Regexp != nil {
		value = k.Part.FindString(value)
	}
	return upstream.Clip(value, maxID)
}

// complete returns the job with whatever the record adds to it, apart from its state.
func (s *jobSpec) complete(job task.ListedJob, record *message) task.ListedJob {
	job.CreatedAt = cmp.Or(job.CreatedAt, parseVendorTime(record.text(s.Created...)))
	for _, at := range s.Tag {
		job.Tag = cmp.Or(job.Tag, tagIn(record.text(at)))
	}
	for _, at := range s.Kind.At {
		job.Kind = cmp.Or(job.Kind, s.Kind.partOf(record.text(at)))
	}
	digest, _ := inputDigest(record.part(s.Input.At), s.Input.Omits)
	job.Digest, job.Size = cmp.Or(job.Digest, digest), cmp.Or(job.Size, record.sum(s.Size))
	job.Hint = cmp.Or(job.Hint, upstream.Clip(record.text(s.Hint.At...), maxID))
	job.Outside = job.Outside || slices.ContainsFunc(s.Outside, func(test lineTest) bool { return test.holds(record) })
	if cost, err := task.ParseAmount(record.text(s.Cost...)); err == nil && cost >= 0 && cost <= task.MaxAmount {
		job.Cost = &cost
	}
	return job
}

// stateOf looks a status up in States.
func (s *jobSpec) stateOf(status string) task.State {
	for _, state := range slices.Sorted(maps.Keys(s.States)) {
		if among(s.States[state], status) {
			return state
		}
	}
	return ""
}

// stateIn returns the state that a poll would conclude from a record, or "" if the record alone does not tell.
func (b *binding) stateIn(record *message) (status string, state task.State) {
	r := b.readers[pollStep]
	status = upstream.Clip(record.text(r.Status...), maxWord)
	i := slices.IndexFunc(r.rules, func(rule rule) bool { return r.miss(&rule, record, status) == "" })
	if i < 0 {
		return status, ""
	}
	rule := &r.rules[i]
	state, _ = meanings[rule.Then].verdict.State()
	// The result call may still show a failure, and a list may leave out a result that the profile requires.
	undecided := rule.Fetch && !b.Result.inParts() || r.requiresResult && record.part(r.Result) == nil
	if state == task.Succeeded && undecided {
		return status, ""
	}
	return status, state
}

// vendorTimeLayouts are tried in order, on a time without spaces. A time without a zone is in UTC.
var vendorTimeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

// parseVendorTime reads a date and time, or a Unix time in seconds or milliseconds. It returns 0 for anything else.
func parseVendorTime(text string) task.Time {
	joined := strings.ReplaceAll(strings.Replace(text, " ", "T", 1), " ", "")
	for _, layout := range vendorTimeLayouts {
		if t, err := time.Parse(layout, joined); err == nil {
			return max(task.At(t), 0)
		}
	}
	const mostSeconds = 1e11 // As seconds this is past the year 5000, and as milliseconds it is in 1973.
	switch number, _ := strconv.ParseFloat(text, 64); {
	case number > 0 && number < mostSeconds:
		return task.Time(number * 1000)
	case number >= mostSeconds && number < 1000*mostSeconds:
		return task.Time(number)
	default:
		return 0
	}
}
