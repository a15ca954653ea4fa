package rules

import (
	"cmp"
	"slices"

	"github.com/gateway/gateway/internal/task"
)

// Some links expire before a long job ends. Their files are downloaded while the job runs, and are held apart
// as early files, since a file gets its number only from the whole result.

// listEarlyFiles notes the links that a running job has shown, each once.
func (r Reply) listEarlyFiles(d *draft) {
	if r.Scan == nil {
		return
	}
	early := &d.Content.EarlyFiles
	known := make(map[string]bool, len(*early))
	for _, f := range slices.Concat(*early, d.Content.Files) {
		known[f.Source] = true
	}
	for _, link := range r.Scan.Links {
		if !known[link.URL] && len(*early) < task.MaxFiles {
			*early, known[link.URL] = append(*early, pendingFile(link)), true
		}
	}
	if r.Scan.Ended && slices.ContainsFunc(*early, task.StoredFile.Wanted) {
		d.Poll.EarlyFilesAt, d.Poll.EarlyRounds = d.now, 0
	}
}

// earlyFilesPrecede reports whether the next call waits for a round of downloads that is due. A cancel does not
// wait, since the job is billed until the cancel arrives.
func (s timetable) earlyFilesPrecede() bool {
	at, due := s.Due(task.FileLane)
	return s.Poll.EarlyFilesAt != 0 && due && at <= s.now && !s.CancelDue()
}

// applyToEarly never calls a file lost. One that may yet come is soon tried again, since its link may not outlast
// many scans.
func (ds Downloads) applyToEarly(d *draft) {
	early := d.Content.EarlyFiles
	for _, r := range ds.Attempts {
		switch {
		case !r.isAboutOneOf(early) || !early[r.File].Wanted():
		case r.Failure == nil:
			r.applyTo(d, &early[r.File])
		default:
			r.keepPage(d, &early[r.File])
			if early[r.File].GoneSince = 0; r.Failure.Gone || r.Failure.Final {
				early[r.File].GoneSince = d.now
			}
			d.note(task.FromGateway, r.Failure.Reason, task.FileFailed)
		}
	}
	if !ds.Last || d.Poll.EarlyFilesAt == 0 {
		return
	}
	d.Poll.EarlyFilesAt, d.changed = 0, true
	d.Poll.EarlyRounds++
	if slices.ContainsFunc(early, d.Downloads) {
		d.Poll.EarlyFilesAt = d.now.Add(ds.Attempts[len(ds.Attempts)-1].wait(Backoff(d.Poll.EarlyRounds), d.ID, d.Poll.EarlyRounds))
	}
}

// adoptEarlyFiles gives a task that has ended the copies that were made before. A success has only the files
// that its result names. Any other task may lack some of its result, so it keeps the rest of its early files too,
// and goes on trying those that have not come yet.
func (u upkeep) adoptEarlyFiles() {
	if !u.State.Ended() || len(u.Content.EarlyFiles) == 0 {
		return
	}
	numbers := make(map[string]int, len(u.Content.Files))
	for n, f := range u.Content.Files {
		numbers[f.Source] = n
	}
	for _, early := range u.Content.EarlyFiles {
		switch n, listed := numbers[early.Source]; {
		case listed && u.Content.Files[n].State == task.FileKept:
		case listed && early.State == task.FileKept:
			u.Content.Files[n] = early
		case listed:
			u.Content.Files[n].Page = cmp.Or(u.Content.Files[n].Page, early.Page)
		case u.State != task.Succeeded:
			if early.State == task.FileLost { // It is tried once more, so that its loss is reported anew.
				early.State, early.GoneSince = task.FilePending, 0
			}
			if u.Content.Files = append(u.Content.Files, early); early.Wanted() {
				u.downloadNow()
			}
		}
	}
	u.Content.EarlyFiles, u.Poll.EarlyFilesAt, u.Poll.EarlyRounds, u.changed = nil, 0, 0, true
}
