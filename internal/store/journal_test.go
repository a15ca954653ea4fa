package store

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/task"
)

func (f fixture) journalText() string {
	f.t.Helper()
	text, err := os.ReadFile(f.journalPath())
	require.NoError(f.t, err)
	return string(text)
}

func dirWithJournal(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "journal.jsonl"), []byte(text), 0o600))
	return dir
}

// crash opens what a kill would leave: the file as it is, never closed.
func (f fixture) crash() fixture {
	f.t.Helper()
	return openAt(f.t, dirWithJournal(f.t, f.journalText()))
}

func TestJournalSurvivesACrash(t *testing.T) {
	f := kinds["embedded"](t)
	s := f.fill()
	f.crash().crash().requireHolds(s)

	require.NoError(t, f.redis.Embedded().Compact())
	f.crash().requireHolds(s)
	if info, err := os.Stat(f.journalPath()); assert.NoError(t, err) && runtime.GOOS != "windows" {
		require.EqualValues(t, 0o600, info.Mode().Perm(), "it holds the callback keys")
	}
}

func TestJournalKeepsAnUpstreamThatIsNoLongerConfigured(t *testing.T) {
	f := kinds["embedded"](t)
	require.NoError(t, f.Prepare(t.Context(), []string{"retired"}))
	retired := f.settleNew("retired")

	f = f.crash()
	require.NoError(t, f.redis.Embedded().Compact())
	f.crash().requireStored(retired)
}

func TestJournalDropsATornLine(t *testing.T) {
	f := kinds["embedded"](t)
	first := f.create()
	whole := f.journalText()
	second := f.create()
	last := strings.TrimPrefix(f.journalText(), whole)

	for name, c := range map[string]struct {
		journal string
		want    []*task.Task
	}{
		"in a line":       {whole + last[:len(last)/2], []*task.Task{first}},
		"as zeros":        {whole + strings.Repeat("\x00", 4096), []*task.Task{first}},
		"at its newline":  {whole + last[:len(last)-1], []*task.Task{second, first}},
		"in the header":   {whole[:5], nil},
		"before anything": {"", nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := openAt(t, dirWithJournal(t, c.journal))
			require.Equal(t, idsOf(c.want...), idsOf(f.all()...))
			added := f.create()
			require.Equal(t, append(idsOf(added), idsOf(c.want...)...), idsOf(f.crash().all()...))
		})
	}
}

func TestJournalThatCannotBeReadIsLeftAlone(t *testing.T) {
	for text, want := range map[string]string{
		"{\"format\":1}\n{\"task\":\n{}\n":         "journal.jsonl: line 2: ",
		"{\"formAt\":1}\n":                         "its first line names no format",
		"{\"formAt\":1}\n{\"x\":{\"format\":1}}\n": "its first line names no format",
		"{\"format\":4}\n":                         "run a newer gateway",
		"{\"format\":4}":                           "run a newer gateway",
		"my notes":                                 "not a file that the gateway wrote",
	} {
		dir := dirWithJournal(t, text)
		for range 2 { // the first failure must not keep the lock
			_, err := openEmbedded(t.Context(), dir)
			require.ErrorContains(t, err, want)
		}
		after, err := os.ReadFile(filepath.Join(dir, "journal.jsonl"))
		require.NoError(t, err)
		require.Equal(t, text, string(after))
	}
}

func TestOneProcessAtATime(t *testing.T) {
	dir := t.TempDir()
	f := openAt(t, dir)
	created := f.create()
	_, err := openEmbedded(t.Context(), dir)
	require.ErrorContains(t, err, "another gateway is using")

	require.NoError(t, f.Close())
	require.Error(t, f.Commit(t.Context(), settling(created)))
	openAt(t, dir).requireStored(created)
}

func TestCompactionUnderWrites(t *testing.T) {
	f := kinds["embedded"](t)
	var writers sync.WaitGroup
	var busy atomic.Int32
	for _, upstream := range upstreams {
		busy.Add(1)
		writers.Go(func() {
			defer busy.Add(-1)
			for i := range 40 {
				open := newTask(upstream, t0)
				settle := settling(open)
				assert.NoError(t, f.Commit(t.Context(), task.Change{After: open, Input: []byte(`{}`)}))
				assert.NoError(t, f.Commit(t.Context(), settle))
				if i%2 == 0 {
					assert.NoError(t, f.Commit(t.Context(), task.Change{Before: settle.After}))
				}
			}
		})
	}
	// The last compaction overlaps the writes too, or it would hide what the others lost.
	for busy.Load() == int32(len(upstreams)) {
		require.NoError(t, f.redis.Embedded().Compact())
	}
	writers.Wait()
	require.Len(t, f.all(), 60)
	require.Equal(t, f.export(), f.crash().export())
}

func TestJournalOfFormat1IsMigratedByItsFirstChange(t *testing.T) {
	old, err := os.ReadFile("testdata/format1.jsonl")
	require.NoError(t, err)
	f := openAt(t, dirWithJournal(t, string(old)))
	tasks := f.all()
	added := f.create()
	require.True(t, strings.HasPrefix(f.journalText(), strings.Replace(string(old), `"format":1`, `"format":3`, 1)))
	require.ElementsMatch(t, idsOf(append(tasks, added)...), idsOf(f.crash().all()...))
}

// The engine's tests run the embedded store in one bubble after another.
func TestEmbeddedStoreRunsInVirtualTime(t *testing.T) {
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			f := kinds["embedded"](t)
			testWatch(t, f)
			time.Sleep(time.Minute)
			testRoundTrip(t, f)
		})
	}
}

func TestEmbeddedLimit(t *testing.T) {
	f := kinds["embedded"](t)
	first := f.create()
	f = f.crash()
	f.redis.Embedded().Limit = 3

	var creators sync.WaitGroup
	for range 16 {
		creators.Go(func() {
			if err := f.Commit(t.Context(), task.Change{After: newTask("a", t0)}); err != nil {
				assert.ErrorIs(t, err, task.ErrFull)
				assert.ErrorContains(t, err, "gateway export")
			}
		})
	}
	creators.Wait()
	require.Len(t, f.all(), 3)

	f.commit(task.Change{Before: f.commit(settling(first))})
	f.create()

	small := kinds["embedded"](t)
	small.redis.Embedded().Limit = 2
	_, err := small.Import(t.Context(), strings.NewReader(f.export()), task.Restore{Unsent: hold})
	require.ErrorContains(t, err, "the embedded store at most 2")
}

// Whatever a journal holds, it is refused, or opens to a state that lasts.
func FuzzJournal(f *testing.F) {
	export, err := os.ReadFile("testdata/format1.jsonl")
	require.NoError(f, err)
	f.Add(string(export))
	f.Add("\v\v")
	f.Add("{\"formAt\":1}\n{\"upstream\":{}}\n")
	f.Add(string(export[:len(export)/2]))
	f.Add("{\"format\":1}\n{\"event\":{\"position\":\"1-0\"}}\n")
	f.Add("{\"format\":1}\n{\"removed\":\"x\"}\n{\"upstream\":{}}\n")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := openEmbedded(t.Context(), dirWithJournal(t, text))
		if err != nil {
			return
		}
		opened := prepared(t, s, nil)
		want := opened.export()
		require.Equal(t, want, opened.crash().export())
		require.NoError(t, opened.redis.Embedded().Compact())
		require.Equal(t, want, opened.crash().export())
	})
}
