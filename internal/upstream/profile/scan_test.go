package profile_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/diagnosis"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/testkit/gatewaytest"
)

// longCrawl gets a document every six minutes, each with a link that lasts an hour.
const longCrawl = `"duration":"3h","files":30,"file_size":16,"audio":true`

// counting counts the requests whose URL contains the text. It answers 502 to those that fail selects by their number.
func counting(text string, count *atomic.Int32, fail func(n int32) bool) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.String(), text) && fail(count.Add(1)) {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

func never(int32) bool { return false }

func (w world) afterLongCrawl(id task.ID) task.ID {
	time.Sleep(3 * time.Hour)
	return w.ends(id, task.Succeeded).ID
}

func TestLinksThatExpireDuringACrawlAreKeptInTime(t *testing.T) {
	for _, pollOnly := range []bool{false, true} {
		var downloads atomic.Int32
		run(t, "firecrawl", gatewaytest.Options{PollOnly: pollOnly, Intercept: counting("/media/", &downloads, never)}, func(t *testing.T, w world) {
			id := w.submit(longCrawl)
			time.Sleep(90 * time.Minute)
			assert.Empty(t, w.Get(id).Files, "files get their numbers when the task ends")
			w.Stop()
			w.Start()
			files := w.requireKept(w.succeeds(w.afterLongCrawl(id)).ID, 31)
			assert.Contains(t, files[0].Source, "/errors")
			for n := 1; n < len(files); n++ {
				want, err := io.ReadAll(w.Sandbox.File(files[n].Source))
				require.NoError(t, err)
				assert.Contains(t, files[n].Source, "/out-"+strconv.Itoa(n-1)+".")
				assert.Equal(t, string(want), w.part(id, "files/"+strconv.Itoa(n)))
			}
			assert.EqualValues(t, 30, downloads.Load(), "each file is downloaded once")
		})
	}
}

func TestEarlyPagesAndFilesAreTriedAgain(t *testing.T) {
	for _, text := range []string{"/media/", "skip="} {
		var calls atomic.Int32
		run(t, "firecrawl", gatewaytest.Options{Intercept: counting(text, &calls, func(n int32) bool { return n%4 == 1 })}, func(_ *testing.T, w world) {
			w.requireKept(w.afterLongCrawl(w.submit(longCrawl)), 31)
		})
	}
}

func TestAnEarlyFileIsKeptThoughItFailsAtEveryScan(t *testing.T) {
	var tries atomic.Int32
	// The link lasts for six scans at most.
	run(t, "firecrawl", gatewaytest.Options{Intercept: counting("/out-3.", &tries, func(n int32) bool { return n <= 8 })}, func(t *testing.T, w world) {
		w.requireKept(w.afterLongCrawl(w.submit(longCrawl)), 31)
		assert.EqualValues(t, 9, tries.Load())
	})
}

// outage is a time during which a crawl's first file fails, or its polls are put off for 90 minutes.
type outage struct {
	file, polls atomic.Bool
	tries       atomic.Int32
}

func (o *outage) intercept(next http.Handler) http.Handler {
	next = counting("/out-0.", &o.tries, func(int32) bool { return o.file.Load() })(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if o.polls.Load() && strings.Contains(r.URL.Path, "/v2/crawl/") {
			w.Header().Set("Retry-After", "5400")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// begin returns a crawl whose first file has just failed, and whose polls now fail too.
func (o *outage) begin(w world) task.ID {
	o.file.Store(true)
	id := w.submit(longCrawl)
	w.Until("the first file has failed", func() bool { return o.tries.Load() > 0 })
	o.polls.Store(true)
	return id
}

func TestAnEarlyFileIsTriedAgainWhilePollsArePaused(t *testing.T) {
	var o outage
	run(t, "firecrawl", gatewaytest.Options{Intercept: o.intercept}, func(t *testing.T, w world) {
		id := o.begin(w)
		time.Sleep(20 * time.Minute)
		o.file.Store(false)
		time.Sleep(time.Hour) // the link dies meanwhile
		o.polls.Store(false)
		assert.Equal(t, task.FileKept, w.Get(w.afterLongCrawl(id)).Files[1].State)
	})
}

func TestAnEarlyFileThatNeverCameIsReportedWhenTheTaskIsGivenUp(t *testing.T) {
	var o outage
	options := priced("firecrawl", "give_up_after: 33m")
	options.Intercept = o.intercept
	run(t, "firecrawl", options, func(t *testing.T, w world) {
		id := w.ends(o.begin(w), task.Expired).ID
		o.file.Store(false)
		files := w.files(id)
		require.NotEmpty(t, files)
		assert.Contains(t, files[0].Source, "/out-0.")
		assert.Contains(t, files[0].Error, "expired")
		w.AwaitFinding(diagnosis.FilesLost)
	})
}

func TestAnExpiredLinkIsLeftOutOfAnotherFilesRetries(t *testing.T) {
	var expired, failing atomic.Int32
	always := func(int32) bool { return true }
	intercept := func(next http.Handler) http.Handler {
		return counting("/out-0.", &expired, never)(counting("/out-12.", &failing, always)(next))
	}
	run(t, "firecrawl", gatewaytest.Options{Intercept: intercept}, func(t *testing.T, w world) {
		w.submit(longCrawl)
		time.Sleep(time.Minute)
		w.Stop()
		time.Sleep(90 * time.Minute)
		w.Start()
		time.Sleep(5 * time.Minute)
		assert.EqualValues(t, 1, expired.Load())
		assert.Greater(t, failing.Load(), int32(5))
	})
}

func TestEarlyFilesOutlastACancelAndAGiveUp(t *testing.T) {
	run(t, "firecrawl", gatewaytest.Options{}, func(_ *testing.T, w world) {
		id := w.submit(longCrawl)
		time.Sleep(123 * time.Minute)
		w.Do(http.MethodPost, "/v1/tasks/"+string(id)+"/cancel", "")
		w.requireKept(w.ends(id, task.Cancelled).ID, 21)
	})
	run(t, "firecrawl", priced("firecrawl", "give_up_after: 153m"), func(_ *testing.T, w world) {
		id := w.submit(longCrawl)
		time.Sleep(160 * time.Minute)
		w.requireKept(w.ends(id, task.Expired).ID, 26)
		w.AwaitState(id, task.Succeeded) // its webhook comes after all
		w.requireKept(id, 31)
	})
}

func TestALinkThatExpiredWhileTheGatewayWasDownIsSoonReportedLost(t *testing.T) {
	run(t, "firecrawl", gatewaytest.Options{}, func(t *testing.T, w world) {
		id := w.submit(longCrawl)
		time.Sleep(time.Minute)
		w.Stop()
		time.Sleep(182 * time.Minute)
		w.Start()
		time.Sleep(2 * time.Minute)
		files := w.ends(id, task.Succeeded).Files
		assert.Equal(t, task.FileLost, files[1].State)
		assert.Contains(t, files[1].Error, "expired")
		assert.Equal(t, task.FileKept, files[30].State)
	})
}

func TestARunningJobsPagesAreNotReadIfFilesAreNotKept(t *testing.T) {
	var pages atomic.Int32
	o := priced("firecrawl", "keep_files: false")
	o.Intercept = counting("skip=", &pages, never)
	run(t, "firecrawl", o, func(t *testing.T, w world) {
		assert.Empty(t, w.Get(w.afterLongCrawl(w.submit(longCrawl))).Files)
		assert.EqualValues(t, 2, pages.Load())
	})
}
