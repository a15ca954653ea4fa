package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gateway/gateway/internal/task"
)

const (
	// goneAfter is how long a link must say that it has no file before that is reported as a loss.
	goneAfter = 30 * time.Second
	// closeRetry is the longest wait for a link that says so, or for the archive.
	closeRetry = 10 * time.Second
	// lossReported is how long a lost file is a finding. Its task stays in Redis meanwhile.
	lossReported = 24 * time.Hour
	// shortestLinkLife is assumed of the links of an upstream whose window is not known.
	shortestLinkLife = time.Hour
)

// listFiles gives a task that has just settled the files that its result links to. Its
// window was not to close before closesAt, if that is known.
func (d *draft) listFiles(links []task.Link, closesAt task.Time) {
	if len(links) == 0 || !d.policy.KeepFiles {
		return
	}
	for _, link := range links[:min(len(links), task.MaxFiles+1)] {
		d.Content.Files = append(d.Content.Files, pendingFile(link))
	}
	// The last tenth of a link's life is left for its reader to follow it.
	life := cmp.Or(d.policy.Window, shortestLinkLife)
	d.Content.SourcesLastUntil = cmp.Or(closesAt, d.WindowClosesAt, d.now.Add(life)).Add(-life / 10)
	// Overdue work goes by its due time, so this sends the links in the order in which they die.
	d.Poll.Since, d.Poll.NotBefore = d.now, d.now
	if closesAt != 0 {
		d.Poll.NotBefore = min(max(closesAt.Add(-d.policy.Window), HeadOfLine), d.now)
	}
}

func pendingFile(link task.Link) task.StoredFile {
	return task.StoredFile{Source: link.URL, Name: link.Name, StatedSize: link.Size, StatedType: link.ContentType, State: task.FilePending}
}

// giveLinkKey gives a task the key of its lasting links along with its first files. A task that had
// files and no key keeps none, since a key would change the links that have been given out.
func (u upkeep) giveLinkKey() {
	if len(u.before.Content.Files) == 0 && len(u.Content.Files) > 0 {
		u.Content.LinkKey = u.policy.LinkKey
	}
}

// Download is what came of one attempt at a file.
type Download struct {
	// File is its index, and Source its link.
	File   int
	Source string
	// Blob is the copy. With a Failure it is the web page that came in place of the file, if that was stored.
	Blob    task.Blob
	Failure *task.LinkError
	// NoArchive is set if the failure is the archive's, and says nothing of the link.
	NoArchive bool
}

// Downloads are one or more attempts that are committed together.
type Downloads struct {
	Attempts []Download
	// Last is set if each file that is pending has now had its attempt.
	Last bool
	// Early is set if the attempts were at the task's early files.
	Early bool
}

// Excess returns why a file is not even tried, if it is past the most that a task keeps.
func Excess(file int) *task.LinkError {
	if file < task.MaxFiles {
		return nil
	}
	return &task.LinkError{Reason: fmt.Sprintf("the result has more than %d links, and this and the rest are not kept", task.MaxFiles), Final: true}
}

func (ds Downloads) apply(d *draft) error {
	if ds.Early {
		ds.applyToEarly(d)
		return nil
	}
	for _, r := range ds.Attempts {
		if !r.isAboutOneOf(d.Content.Files) {
			continue
		}
		f := &d.Content.Files[r.File]
		if r.keepPage(d, f); f.State == task.FilePending {
			r.applyTo(d, f)
		} else if f.Wanted() {
			r.applyToLost(d, f)
		}
	}
	if d.Content.FileLostAt != 0 && !d.HasFiles(task.FileLost) { // the lost files have come after all
		d.Content.FileLostAt, d.changed = 0, true
	}
	// The due time stays until the round is over, or a second job would begin another.
	if ds.Last && slices.ContainsFunc(d.Content.Files, task.StoredFile.Wanted) {
		d.Poll.Failures++
		d.Poll.NotBefore, d.changed = ds.Attempts[len(ds.Attempts)-1].nextRound(d), true
	}
	return nil
}

// isAboutOneOf is false if the files have been listed anew since the attempt began, as they are when a task
// that was given up ends after all.
func (r Download) isAboutOneOf(files []task.StoredFile) bool {
	return r.File < len(files) && files[r.File].Source == r.Source
}

// keepPage makes sure that a wrong guess about a web page destroys nothing.
func (r Download) keepPage(d *draft, f *task.StoredFile) {
	if r.Failure != nil && r.Blob.Key != "" && f.Wanted() && f.Page.Key == "" {
		f.Page, d.changed = r.Blob, true
	}
}

func (r Download) applyTo(d *draft, f *task.StoredFile) {
	const source = task.FromGateway
	if r.Failure == nil {
		*f = task.StoredFile{Source: f.Source, Name: f.Name, State: task.FileKept, Blob: r.Blob}
		d.note(source, "", task.KeptFile)
		return
	}
	if f.Error = Clip(r.Failure.Reason); r.Failure.Gone {
		f.GoneSince = cmp.Or(f.GoneSince, d.now)
	} else if !r.NoArchive {
		f.GoneSince = 0
	}
	gone := r.Failure.Gone && d.now.Sub(f.GoneSince) >= goneAfter
	if r.NoArchive || !r.Failure.Final && !gone && d.now < d.linksDieAt() {
		d.note(source, f.Error, task.FileFailed)
		return
	}
	if f.State, f.GoneSince, d.Content.FileLostAt = task.FileLost, cmp.Or(f.GoneSince, d.now), d.now; r.isHopeless(d) {
		f.GoneSince = 0
	}
	d.note(source, fmt.Sprintf("file %d: %s", r.File, f.Error), task.LostFile)
	d.lostFile = true
}

// applyToLost keeps a file that has come late, and gives up on one that no longer can.
func (r Download) applyToLost(d *draft, f *task.StoredFile) {
	switch {
	case r.Failure == nil:
		r.applyTo(d, f)
	case r.isHopeless(d) || d.now >= d.reportedUntil(d.Content.FileLostAt):
		f.GoneSince, d.changed = 0, true
	}
}

// isHopeless reports whether a failure shows that the file will not come. The window's end alone does not,
// since a file may outlast its result by days, as at fal, and its server may only be down.
func (r Download) isHopeless(d *draft) bool {
	return r.Failure.Final || r.Failure.Gone && d.now >= d.linksDieAt()
}

// linksDieAt is when the upstream's window has closed for certain. Every link gets some tries.
func (s *situation) linksDieAt() task.Time {
	from := s.SettledAt
	if s.policy.WindowFromCreation && !s.Send.InDoubt { // otherwise a much later resend may have created the job
		from = cmp.Or(s.Send.At, from)
	}
	return max(from.Add(cmp.Or(s.policy.Window, assumedWindow)), s.Poll.Since.Add(closeRetry))
}

func (r Download) nextRound(d *draft) task.Time {
	delay := Backoff(d.Poll.Failures)
	if d.now < d.linksDieAt() {
		delay = min(delay, max(cmp.Or(d.policy.Window, assumedWindow)/20, closeRetry))
	}
	if r.NoArchive || slices.ContainsFunc(d.Content.Files, func(f task.StoredFile) bool { return f.State == task.FilePending && f.GoneSince != 0 }) {
		delay = min(delay, closeRetry)
	}
	delay = r.wait(delay, d.ID, d.Poll.Failures)
	if end := d.linksDieAt(); d.now < end {
		return min(d.now.Add(delay), end)
	}
	return d.now.Add(delay)
}

// wait returns the delay with its jitter, or a longer wait that the link's server has asked for.
func (r Download) wait(delay time.Duration, id task.ID, round int) time.Duration {
	if delay = jitter(delay, id, round); r.Failure != nil {
		return max(delay, min(r.Failure.RetryAfter, MaxBackoff))
	}
	return delay
}

// retryFiles tries the files that are lost anew, and those that are pending at once.
func (d *draft) retryFiles() {
	for i := range d.Content.Files {
		if f := &d.Content.Files[i]; f.State == task.FileLost {
			f.State, f.GoneSince = task.FilePending, 0
		}
	}
	d.Content.FileLostAt, d.Poll.Failures, d.Poll.Since = 0, 0, d.now
	d.downloadNow()
	d.note(task.FromOperator, "try the files again", task.Cued)
}

// downloadNow makes an ended task's files due, and keeps their place in line if they are overdue.
func (d *draft) downloadNow() { d.Poll.NotBefore = min(cmp.Or(d.Poll.NotBefore, d.now), d.now) }

// reportedUntil returns when a finding ends that began at that time.
func (s *situation) reportedUntil(began task.Time) task.Time {
	return began.Add(min(lossReported, s.policy.Keep))
}

// scheduleSettled is schedule for a task whose state is final.
func (s timetable) scheduleSettled() task.Work {
	switch {
	case slices.ContainsFunc(s.Content.Files, task.StoredFile.Wanted):
		return task.Work{Lane: task.FileLane, At: s.Poll.NotBefore}
	case s.readsLateResult():
		return s.scheduleLateRead()
	case s.Poll.Webhook:
		return timerAt(s.SettledAt.Add(WebhookGrace))
	case s.Content.FileLostAt != 0:
		return timerAt(s.reportedUntil(s.Content.FileLostAt))
	case s.Content.LateResultAt != 0:
		return timerAt(s.reportedUntil(s.Content.LateResultAt))
	default:
		return task.Work{}
	}
}
