package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
	"github.com/gateway/gateway/internal/upstream/download"
)

// fileSpec says where a final status names one of the files that are the result.
// One that it does not name is left out.
type fileSpec struct {
	// Name is what it is saved as.
	Name string  `yaml:"name"`
	URL  sources `yaml:"url"`
	// ResultID is the value of {result_id} in Path.
	ResultID sources `yaml:"result_id"`
	Path     route   `yaml:"path"`
	// Lines are the places of the counts that add up to its number of lines.
	Lines sources `yaml:"lines"`
}

// file is one of the files that make up a result. It is done once it is kept or lost.
type file struct {
	URL  string   `json:"u"`
	Name string   `json:"n,omitzero"`
	Kept *segment `json:"b,omitzero"`
	Lost string   `json:"l,omitzero"`
	// Lines is the vendor's count.
	Lines int `json:"c,omitzero"`
	// Partial is the longest download that fell short. It stands in if the file is lost.
	Partial *segment `json:"p,omitzero"`
}

func (f file) pending() bool { return f.Kept == nil && f.Lost == "" }

// fileFetcher collects a result that is made of files.
type fileFetcher struct{ *collector }

// maxSegments is the most segments in which one file is stored.
const maxSegments = 128

func (k fileFetcher) beginFiles(status *message) (task.Observation, error) {
	for _, spec := range k.Result.Files {
		address, err := k.fileAddress(spec, status)
		if err != nil {
			return task.Observation{}, err
		} else if address != "" {
			k.Files = append(k.Files, file{URL: address, Name: spec.Name, Lines: status.sum(spec.Lines)})
		}
	}
	if len(k.Files) == 0 {
		return task.Observation{}, errNoParts
	}
	k.state.Parts = k.progress
	return k.stage(task.Observation{Verdict: task.Advanced}), nil
}

// refreshLinks reads the job's status again for the links of the files that are still to
// come. If that fails the old links are tried, so the files that are stored stay within reach.
func (k fileFetcher) refreshLinks(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, k.call.Bounds.Stall)
	defer cancel()
	if k.StaleLinks = false; k.call.Budget(ctx) != nil {
		return
	}
	seen, status := k.client.exchange(ctx, k.call, k.urls.newRequest(pollStep, k.id, *k.state), k.readers[pollStep].read)
	var links []string
	if seen.needsFetch() {
		for _, spec := range k.Result.Files {
			if address, _ := k.fileAddress(spec, status); address != "" {
				links = append(links, address)
			}
		}
	}
	for i, f := range k.Files {
		switch {
		case !f.pending():
		case seen.Verdict == task.Gone:
			k.Files[i].Lost = "the upstream has deleted it"
		case len(links) == len(k.Files):
			k.Files[i].URL = links[i]
		}
	}
}

// fileAddress prefers the vendor's URL, unless that is on another host and there is a path.
func (k fileFetcher) fileAddress(spec fileSpec, status *message) (string, error) {
	given, id := status.text(spec.URL...), usableID(status.text(spec.ResultID...))
	if given != "" {
		address, err := k.urls.resolve(resultStep, k.urls.base, given)
		if u, _ := url.Parse(address); spec.Path == "" || err == nil && k.urls.isListed(u) {
			return address, err
		}
	}
	if spec.Path == "" || given == "" && id == "" && len(spec.URL)+len(spec.ResultID) > 0 {
		return "", nil
	}
	return k.urls.fill(resultStep, spec.Path, k.id, vendorState{Params: k.state.Params, sentWith: k.state.sentWith, Ending: &ending{ResultID: id}})
}

// fetchFile stores the next file, or the next segment of a large one.
func (k fileFetcher) fetchFile(ctx context.Context) (task.Observation, error) {
	if k.StaleLinks {
		k.refreshLinks(ctx)
	}
	n := slices.IndexFunc(k.Files, file.pending)
	if n < 0 {
		return k.finishFiles(), nil
	}
	err := k.downloadFile(ctx, n)
	if refusal, ok := errors.AsType[*download.StatusError](err); ok {
		msg := newMessage(refusal.Status, refusal.Header, nil, k.scrub)
		seen := k.readers[resultStep].read(msg).Observation
		seen.Detail = fmt.Sprintf("file %d: HTTP %d", n, refusal.Status)
		if !k.patience.lost(seen) {
			if seen.Verdict != task.Deferred && seen.Verdict != task.NotFound {
				seen = task.Observation{Verdict: task.NoAnswer, Detail: seen.Detail, RetryAfter: seen.RetryAfter}
			}
			k.StaleLinks = refusal.Status/100 == 4 && seen.Verdict != task.Deferred
			return seen, nil
		}
		k.retireSegments()
		k.Files[n].Lost, err = fmt.Sprintf("HTTP %d", refusal.Status), nil
	}
	_, short := errors.AsType[*download.ShortError](err)
	if err != nil && k.patience.windowClosed && k.Files[n].Partial != nil && !errors.Is(err, task.ErrArchive) {
		k.retireSegments()
		k.Files[n].Lost, err = k.scrub.String(err.Error()), nil
	}
	switch {
	case err != nil && short:
		return task.Observation{Verdict: task.NoAnswer, Detail: fmt.Sprintf("file %d: %v", n, err)}, nil
	case errors.Is(err, task.ErrTooLarge):
		return k.tooLarge(), nil
	case err != nil:
		return task.Observation{}, fmt.Errorf("file %d: %w", n, err)
	case slices.ContainsFunc(k.Files, file.pending):
		return k.stage(task.Observation{Verdict: task.Advanced, Detail: "fetching files"}), nil
	}
	return k.finishFiles(), nil
}

func (k fileFetcher) downloadFile(ctx context.Context, n int) error {
	r := download.Request{URL: k.Files[n].URL, Allow: k.urls.isListed, From: download.Position{Offset: k.stored(), Size: k.Size, Validator: k.Validator}}
	if k.Result.Public {
		r.Public = k.account.Client.Public
	}
	content, err := k.client.download(ctx, r, k.call.Bounds)
	if err != nil {
		return err
	}
	defer content.Close()
	at := content.Start
	if at.Offset == 0 {
		k.retireSegments() // the server has begun again
		mayBeEmpty := n > 0 || k.state.Ending.Verdict != task.IsSucceeded
		switch err := content.CheckContent(); {
		case errors.Is(err, download.ErrPage) && k.Result.HTML, errors.Is(err, download.ErrEmpty) && mayBeEmpty:
		case err != nil:
			return err
		}
	}
	whole, resume := io.Reader(content), content.Resume
	if length := max(k.account.Client.MaxReply, at.Size/maxSegments); at.Validator != "" && (at.Offset > 0 || at.Size > length) {
		part, err := k.call.Blobs.Put(ctx, io.LimitReader(content, length))
		if err != nil {
			return err
		}
		k.Segments, k.Size, k.Validator = append(k.Segments, segment{Key: part.Key, Size: part.Size}), at.Size, at.Validator
		if k.stored() < at.Size {
			return nil
		}
		segments := &chain{ctx: ctx, blobs: k.call.Blobs, segments: k.Segments}
		defer segments.close()
		k.retireSegments()
		whole, resume = segments, nil
	}
	contentType := cmp.Or(k.Result.ContentType, upstream.Clip(k.scrub.String(content.ContentType), maxWord), "application/octet-stream")
	measure := download.Measure{JSONLines: k.Files[n].Lines > 0 || isJSONLines(contentType), Lines: k.Files[n].Lines}
	if whole = measure.Check(whole, resume); k.Batch != nil {
		whole = withoutIDTags(whole)
	}
	return k.store(ctx, &k.Files[n], whole, contentType)
}

// store keeps a file. If its content falls short it returns the *download.ShortError,
// and keeps the content as the file's Partial unless that is as long already.
func (k fileFetcher) store(ctx context.Context, f *file, content io.Reader, contentType string) error {
	partial := &partialReader{Reader: content}
	if f.Partial != nil {
		partial.atLeast = f.Partial.Size + 1
	}
	blob, err := k.call.Blobs.Put(ctx, partial)
	if err != nil {
		return err
	}
	if blob.ContentType = contentType; f.Partial != nil {
		k.Spent = append(k.Spent, f.Partial.Key)
	}
	if partial.short != nil {
		f.Partial = (*segment)(&blob)
		return partial.short
	}
	f.Kept, f.Partial = (*segment)(&blob), nil
	return nil
}

func (k fileFetcher) finishFiles() task.Observation {
	// Files are held beside the task only if an older gateway began to fetch them, on Redis without an archive.
	outcome, lacking, kept := &task.Outcome{Parts: k.held}, "", 0
	for n, f := range k.Files {
		stored := task.StoredFile{Source: f.URL, Name: f.Name, State: task.FileLost, Error: f.Lost}
		if content := cmp.Or(f.Kept, f.Partial); content != nil {
			stored.State, stored.Blob = task.FileKept, content.blob()
			kept++
		}
		if f.Kept == nil {
			lacking = cmp.Or(lacking, fmt.Sprintf("file %d: %s", n, f.Lost))
		}
		outcome.Files = append(outcome.Files, stored)
	}
	if kept == 0 && k.state.Ending.Verdict == task.IsSucceeded {
		k.state.Ending, k.state.Parts = nil, nil // a later poll begins anew
		return task.Observation{Verdict: task.Gone, Detail: lacking}
	}
	if first := outcome.Files[0]; first.State == task.FileKept {
		outcome.ResultBlob = &first.Blob
	}
	return k.finish(outcome, lacking)
}
