package profile

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/gateway/gateway/internal/task"
)

// Some vendors show nothing of a batch but the ids in its results. Those alone prove nothing, since many batches
// number their requests alike. One request's id therefore goes out with a suffix that only its task has, and the
// suffix is removed as the results are stored.

// idTagSpec says where a request has the id that can take the suffix.
type idTagSpec struct {
	ID member `yaml:"id"`
	// MaxLength is the longest id that the vendor accepts.
	MaxLength int `yaml:"max_length"`
}

const (
	idSuffixStart  = "-gwtag"
	idSuffixLength = len(idSuffixStart) + 10
)

// quotedIDSuffix matches the suffix of any task, since a job may be tracked by another task than the one that sent it.
var quotedIDSuffix = regexp.MustCompile(`^` + idSuffixStart + `[0-9a-f]{10}"$`)

// idTagger tags the first request whose id has room. It serves one pass over a batch's requests.
type idTagger struct {
	spec           *idTagSpec
	suffix, chosen string
	// left is how many more requests may be tagged. A second one with the chosen id is tagged too, so that the
	// vendor still refuses a batch with repeated ids.
	left int
}

// idTaggerFor goes by what was noted when the task was made. A task that has settled no longer has that note, and
// is taken to have had a tag. The tagger of a task without one changes nothing.
func (f *format) idTaggerFor(t *task.Task, state vendorState) *idTagger {
	if !f.tagsIDs() || !state.Tagged && !t.State.Final() {
		return &idTagger{}
	}
	digest := sha256.Sum256([]byte(t.ID.Serial()))
	return &idTagger{spec: f.Batch.Tag, suffix: fmt.Sprintf("%s%.5x", idSuffixStart, digest), left: 2}
}

// idFor returns the id under which the next request is sent, or "" if it keeps its own.
func (t *idTagger) idFor(request gjson.Result) string {
	if t.left == 0 {
		return ""
	}
	id := t.spec.ID.of(request).Str
	if id == "" || len(id)+idSuffixLength > t.spec.MaxLength || id != cmp.Or(t.chosen, id) {
		return ""
	}
	t.chosen, t.left = id, t.left-1
	return id + t.suffix
}

// tagLine returns the next request as it is sent.
func (t *idTagger) tagLine(request []byte) []byte {
	if t.left == 0 {
		return request
	}
	if id := t.idFor(gjson.ParseBytes(request)); id != "" {
		request, _ = sjson.SetBytes(request, string(t.spec.ID), id) // The member has just been read.
	}
	return request
}

// tagList tags the requests that a submit lists in a member of its body.
func (t *idTagger) tagList(r *request, at member) {
	for n, request := range at.in(r.body).ForEach {
		if id := t.idFor(request); id != "" && r.err == nil {
			r.body, r.err = sjson.SetBytes(r.body, fmt.Sprintf("%s.%s.%s", at, n, t.spec.ID), id)
		}
	}
}

// untagger removes the suffix from the ids in a result. It reads up to one quote at a time, so a line may have any length.
// Every batch's results go through it, since the profile may have had a tag when the batch was sent.
type untagger struct {
	result *bufio.Reader
	piece  []byte
	err    error
}

func withoutIDTags(result io.Reader) io.Reader { return &untagger{result: bufio.NewReader(result)} }

func (u *untagger) Read(p []byte) (n int, _ error) {
	for n < len(p) {
		if len(u.piece) == 0 {
			if u.err != nil {
				return n, u.err
			}
			u.nextPiece()
		}
		copied := copy(p[n:], u.piece)
		n, u.piece = n+copied, u.piece[copied:]
	}
	return n, nil
}

func (u *untagger) nextPiece() {
	if u.piece, u.err = u.result.ReadSlice('"'); errors.Is(u.err, bufio.ErrBufferFull) {
		u.err = nil
	}
	if at := len(u.piece) - idSuffixLength - 1; at > 0 && u.piece[at] == idSuffixStart[0] && quotedIDSuffix.Match(u.piece[at:]) {
		u.piece = append(u.piece[:at], '"')
	}
}
