package profile_test

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/testkit/gatewaytest"
)

// These tests ask what else was paid for, beside the main reply.

// files returns the task's files, once none is pending.
func (w world) files(id task.ID) []api.File {
	for n := range w.Await(id).Files {
		w.Do(http.MethodGet, fmt.Sprintf("/v1/tasks/%s/files/%d?wait=1h", id, n), "")
	}
	return w.Get(id).Files
}

func (w world) requireKept(id task.ID, count int) []api.File {
	w.t.Helper()
	files := w.files(id)
	require.Len(w.t, files, count)
	for _, f := range files {
		require.Equal(w.t, task.FileKept, f.State, "%+v", f)
	}
	return files
}

func TestEachVendorsFilesAreKept(t *testing.T) {
	for name, c := range map[string]struct {
		files       int
		contentType string
	}{
		"cloro": {2, "text/html; charset=utf-8"}, "openai-responses": {2, "image/png"}, "dataforseo": {2, "image/png"},
		"firecrawl":  {3, "image/png"}, // with its list of errors
		"assemblyai": {1, "image/png"}, // the sandbox's stand-in for the redacted audio
	} {
		t.Run(name, func(t *testing.T) {
			run(t, name, gatewaytest.Options{}, func(t *testing.T, w world) {
				last := w.requireKept(w.succeeds(w.submit(`"files":2,"file_delay":"3m"`)).ID, c.files)[c.files-1]
				assert.EqualValues(t, c.contentType, last.ContentType)
				if name == "openai-responses" {
					assert.Equal(t, "chart-1.png", last.Name)
				}
			})
		})
	}
}

const acmeLinks = acmeBase + acmeAuth + acmeCalls + "rules: [{status: done, then: succeeded, result: out}]\n"

// linking returns a vendor whose result is given, and whose other hosts answer with their names.
func linking(result string) *acme {
	return &acme{routes: map[string]http.HandlerFunc{
		"GET /jobs/j1": says(`{"state":"done","out":` + result + "}"),
		"GET /f/":      func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host+r.Header.Get("X-Key")) },
	}}
}

func TestOnlyALinkThatTheVendorWritesMayBeOnAnyHost(t *testing.T) {
	a := linking(`["https://cdn.test/f/1","http://cdn.test/f/2"]`)
	a.run(t, acmeLinks+"links: {at: $, auth: true, public: true}", func(t *testing.T, w world) {
		id := w.start()
		assert.Contains(t, w.files(id)[1].Error, "http://cdn.test is not a listed host")
		assert.Equal(t, "cdn.test", w.part(id, "files/0"), "it is fetched without the key")
	})
	a.run(t, acmeLinks+"links: {at: $}", func(t *testing.T, w world) {
		lost := w.files(w.start())[0]
		assert.Equal(t, task.FileLost, lost.State)
		assert.EqualValues(t, "https://cdn.test is not a listed host; if it is the upstream's, add it to file_hosts", lost.Error)
	})
	a = accepting(http.RedirectHandler("https://storage.test/f/1?sig=1", http.StatusSeeOther).ServeHTTP)
	a.routes["GET /f/1"] = func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host+r.Header.Get("Authorization")) }
	a.run(t, acme202, func(t *testing.T, w world) {
		assert.Equal(t, "storage.test", w.part(w.ends(w.start(), task.Succeeded).ID, "result"))
	})
}

func TestALinkThatWasInTheInputIsNoFile(t *testing.T) {
	a := linking(`["https://mine.test/f/a?x=1&y=2","https://mine.test/f/b","http://acme.test/f/c"]`)
	a.run(t, acmeLinks+"links: {at: $}", func(t *testing.T, w world) {
		const input = `{"image":"https:\/\/mine.test\/f\/a?x=1\u0026y=2","prompt":"like (https://mine.test/f/b), or http://acme.test/f/c.png"}`
		assert.Equal(t, "http://acme.test/f/c", w.requireKept(w.Submit(`{"input":`+input+`}`).ID, 1)[0].Source)
	})
}

func TestTheProfileSaysWhetherAFileMayBeAPage(t *testing.T) {
	a := linking(`["http://acme.test/page","http://acme.test/page.html"]`)
	a.routes["GET /"] = says("<!DOCTYPE html><title>Report</title>")
	a.run(t, acmeLinks+"links: {at: $, html: true}", func(_ *testing.T, w world) { w.requireKept(w.start(), 2) })
	a.run(t, acmeLinks+"window: 1m\nlinks: {at: $}", func(t *testing.T, w world) {
		for _, f := range w.files(w.start()) {
			assert.Equal(t, task.FileLost, f.State)
			assert.Contains(t, f.Error, "links.html")
		}
	})
}

func TestAnErrorPageIsNotKeptAsTheFile(t *testing.T) {
	const report, missing = "<!DOCTYPE html><title>Error budgets in 404 teams</title>", "<html><head><title>404 Not Found</title>"
	stored := http.Header{"Etag": {`"1"`}}
	cases := []struct {
		name, stated, body string
		header             http.Header
		kept               bool
	}{
		{name: "a stored page", body: report, header: stored, kept: true},
		{name: "a page of the stated type", stated: `,"type":"text/html"`, body: missing, kept: true},
		{name: "a page of the stated size", stated: fmt.Sprintf(`,"type":"text/plain","size":%d`, len(missing)), body: missing, kept: true},
		{name: "a page that was made for the request", body: report},
		{name: "another stated type", stated: `,"type":"image/png"`, body: report, header: stored},
		{name: "another declared type", body: report, header: http.Header{"Etag": {`"1"`}, "Content-Type": {"image/png"}}},
		{name: "another size", stated: `,"size":9`, body: report, header: stored},
		{name: "another size, and an error's title", stated: `,"type":"text/html","size":9`, body: missing, header: stored},
		{name: "an error's title", body: missing, header: stored},
		{name: "an error's heading", body: "<html><title>Acme</title><h1>Service temporarily unavailable</h1>", header: stored},
		{name: "an error's text", body: "Not Found", header: http.Header{"Etag": {`W/"9"`}, "Content-Type": {"text/html"}}},
		{name: "a CDN's mark", stated: `,"type":"text/html"`, body: report, header: http.Header{"Etag": {`"1"`}, "X-Cache": {"Error from cloudfront"}}},
	}
	var links []string
	for n, c := range cases {
		links = append(links, fmt.Sprintf(`{"url":"http://acme.test/out.html?n=%d"%s}`, n, c.stated))
	}
	a := linking("[" + strings.Join(links, ",") + "]")
	a.routes["GET /out.html"] = func(w http.ResponseWriter, r *http.Request) {
		c := cases[number(r, "n")]
		maps.Copy(w.Header(), c.header)
		fmt.Fprint(w, c.body)
	}
	a.run(t, acmeLinks+"window: 1m\nlinks: {at: $, type: type, size: size, stored_html: true}", func(t *testing.T, w world) {
		id := w.start()
		files := w.files(id)
		for n, c := range cases {
			if assert.Equal(t, c.kept, files[n].State == task.FileKept, "%s: %s", c.name, files[n].Error); !c.kept {
				assert.Equal(t, c.body, w.part(id, fmt.Sprintf("files/%d/reply", n)), c.name)
			}
		}
	})
}

func TestAPageThatIsTakenForAnErrorCanStillBeRead(t *testing.T) {
	a := linking(`["http://acme.test/report"]`)
	var tries atomic.Int32
	a.routes["GET /report"] = func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "<html><title>Gone</title>Try %d, by %s", tries.Add(1), r.Header.Get("X-Key"))
	}
	a.run(t, acmeLinks+"window: 1m\nlinks: {at: $, stored_html: true, auth: true}", func(t *testing.T, w world) {
		id := w.start()
		require.Equal(t, task.FileLost, w.files(id)[0].State)
		require.Greater(t, tries.Load(), int32(1))

		assert.Contains(t, w.Do(http.MethodGet, "/v1/tasks/"+string(id)+"/files/0", "").Body, "/files/0/reply")
		assert.Equal(t, "<html><title>Gone</title>Try 1, by [redacted]", w.part(id, "files/0/reply"))
	})
}

func TestAStoredErrorPageIsKnownWhateverItSays(t *testing.T) {
	a := linking(`["http://acme.test/f/out.png?token=t"]`)
	var restoredAt time.Time
	a.routes["GET /f/"] = func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", `"1"`)
		switch {
		case r.FormValue("token") != "t":
			w.WriteHeader(http.StatusForbidden)
		case time.Now().Before(restoredAt):
			fmt.Fprint(w, "<html><title>Wir sind gleich wieder da</title><p>"+path.Base(r.URL.Path))
		default:
			fmt.Fprint(w, "the picture")
		}
	}
	a.run(t, acmeLinks+"links: {at: $, stored_html: true}", func(t *testing.T, w world) {
		restoredAt = time.Now().Add(5 * time.Minute)
		id := w.start()
		w.requireKept(id, 1)
		assert.Equal(t, "the picture", w.part(id, "files/0"))
	})
}

// jobPages returns a vendor that links to two files of job 4711, named by the path and by the query.
// Its server knows no other job.
func jobPages(answer http.HandlerFunc) *acme {
	a := linking(`["http://acme.test/v1/files/4711/out","http://acme.test/v1/get/out?id=4711"]`)
	serve := func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("id")+r.FormValue("id") != "4711" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Etag", `"1"`)
		answer(w, r)
	}
	a.routes["GET /v1/files/{id}/"], a.routes["GET /v1/get/"] = serve, serve
	return a
}

func TestAnErrorPageForOneJobAloneIsNotKept(t *testing.T) {
	var restoredAt time.Time
	a := jobPages(func(w http.ResponseWriter, _ *http.Request) {
		if time.Now().Before(restoredAt) {
			fmt.Fprint(w, "<html><title>Wir sind gleich wieder da</title>")
		} else {
			fmt.Fprint(w, "the picture")
		}
	})
	a.run(t, acmeLinks+"links: {at: $, stored_html: true}", func(t *testing.T, w world) {
		restoredAt = time.Now().Add(5 * time.Minute)
		id := w.start()
		w.requireKept(id, 2)
		assert.Equal(t, "the picture", w.part(id, "files/0"))
		assert.Equal(t, "the picture", w.part(id, "files/1"))
	})
}

func TestAPageFromAServerThatIgnoresNamesIsReportedAndStaysReadable(t *testing.T) {
	const report = "<html><title>Sales</title>"
	a := jobPages(says(report))
	a.run(t, acmeLinks+"window: 1m\nlinks: {at: $, stored_html: true}", func(t *testing.T, w world) {
		id := w.start()
		files := w.files(id)
		require.Len(t, files, 2)
		for n, f := range files {
			assert.Equal(t, task.FileLost, f.State)
			assert.Contains(t, f.Error, "links.html")
			assert.Equal(t, report, w.part(id, fmt.Sprintf("files/%d/reply", n)))
		}
	})
	a.run(t, acmeLinks+"links: {at: $, html: true}", func(_ *testing.T, w world) { w.requireKept(w.start(), 2) })
}

func TestAPageIsNotKeptWhileItsServerCannotBeAskedAboutIt(t *testing.T) {
	a := linking(`["http://acme.test/f/out.png"]`)
	a.routes["GET /f/"] = func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	var restored atomic.Bool
	a.routes["GET /f/out.png"] = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Etag", `"1"`)
		if restored.Swap(true) {
			fmt.Fprint(w, "the picture")
		} else {
			fmt.Fprint(w, "<html><title>Wir sind gleich wieder da</title>")
		}
	}
	a.run(t, acmeLinks+"links: {at: $, stored_html: true}", func(t *testing.T, w world) {
		id := w.start()
		w.requireKept(id, 1)
		assert.Equal(t, "the picture", w.part(id, "files/0"))
	})
}

func TestEveryScreenshotOfALongCrawlIsKeptInFewCommits(t *testing.T) {
	run(t, "firecrawl", gatewaytest.Options{}, func(t *testing.T, w world) {
		id := w.Submit(`{"input":{"url":"u","limit":1200,"sandbox":{"files":1200,"file_size":16}}}`).ID
		w.Await(id)
		before := w.Recent()[0].Version
		w.Do(http.MethodGet, "/v1/tasks/"+string(id)+"/files/1200?wait=1h", "")
		for _, f := range w.Get(id).Files {
			require.Equal(t, task.FileKept, f.State)
		}
		assert.Len(t, w.Get(id).Files, 1201, "with the list of errors")
		assert.LessOrEqual(t, int(w.Recent()[0].Version-before), 40)
	})
}

func TestAFileIsHeldToItsStatedSize(t *testing.T) {
	a := linking(`[{"url":"http://acme.test/clip","bytes":10},{"url":"http://acme.test/f/1","thumbnail":"http://acme.test/f/2","bytes":999}]`)
	a.routes["GET /clip"] = inTurn("01234", "012345", "0123456789")
	a.run(t, acmeLinks+"links: {at: $, size: bytes}", func(t *testing.T, w world) {
		id := w.start()
		w.requireKept(id, 3)
		assert.Equal(t, "0123456789", w.part(id, "files/0"))
	})
}

func TestEveryLinkOfALargeResultIsKept(t *testing.T) {
	frames := make([]string, 100)
	for n := range frames {
		frames[n] = fmt.Sprintf(`{"points":[%s0],"url":"http://acme.test/f/%d"}`, strings.Repeat("0.123456789,", 3000), n)
	}
	a := linking(`{"frames":[` + strings.Join(frames, ",") + "]}")
	a.top = "limits: {reply_size: 1MiB}"
	a.run(t, acmeLinks+"links: {at: frames}", func(t *testing.T, w world) {
		assert.Equal(t, "http://acme.test/f/99", w.requireKept(w.start(), 100)[99].Source)
	})
}

func TestPollsRepeatWhatTheInputAsksToInclude(t *testing.T) {
	run(t, "openai-responses", gatewaytest.Options{}, func(t *testing.T, w world) {
		// OpenAI refuses the second value in a read.
		for _, include := range []string{`"web_search_call.action.sources"`, `"web_search_call.action.sources","reasoning.encrypted_content"`} {
			got := w.ends(w.Submit(`{"input":{"model":"m","input":"p","include":[`+include+`]}}`).ID, task.Succeeded)
			assert.Equal(t, "https://example.org/", gjson.GetBytes(got.Result, "0.action.sources.0.url").Str)
		}
		tooMany := `{"input":{"model":"m","input":"p","include":[` + strings.Repeat(`"a",`, 16) + `"a"]}}`
		assert.Contains(t, w.Do(http.MethodPost, "/v1/tasks", tooMany).Body, "at most 16")
	})
}

func TestAGeneratorsChunksAreItsResult(t *testing.T) {
	for _, c := range []struct {
		steering string
		state    task.State
		chunks   int
	}{{``, task.Succeeded, 25}, {`,"result_errors":2`, task.Succeeded, 25}, {`,"fail":true`, task.Failed, 12}, {`,"duration":"1h"`, task.Cancelled, 12}} {
		run(t, "runpod", gatewaytest.Options{}, func(t *testing.T, w world) {
			id := w.submit(`"chunks":25` + c.steering)
			if c.state == task.Cancelled {
				time.Sleep(time.Minute)
				w.Do(http.MethodPost, "/v1/tasks/"+string(id)+"/cancel", "")
			}
			chunks := gjson.ParseBytes(w.ends(id, c.state).Result).Array()
			require.Len(t, chunks, c.chunks)
			for n, chunk := range chunks {
				assert.EqualValues(t, n, chunk.Get("output.part").Int())
			}
		})
	}
}

func TestAStreamWhoseReplyWasLostIsNoSuccess(t *testing.T) {
	var reads atomic.Int32
	loseSecond := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if next.ServeHTTP(w, r); strings.Contains(r.URL.Path, "/stream/") && reads.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
		})
	}
	run(t, "runpod", gatewaytest.Options{Intercept: loseSecond}, func(t *testing.T, w world) {
		got := w.ends(w.submit(`"chunks":25`), task.Failed)
		assert.Equal(t, "incomplete_result", got.Error.Code)
		assert.Len(t, gjson.ParseBytes(got.Result).Array(), 15)
	})
}

func TestAStreamWhoseReadWasNeverCommittedIsNoSuccess(t *testing.T) {
	var reads atomic.Int32
	var gateway atomic.Pointer[gatewaytest.Gateway]
	failStore := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "/stream/") && reads.Add(1) == 2 {
				gateway.Load().StoreDown.Store(true)
			}
			next.ServeHTTP(w, r)
		})
	}
	run(t, "runpod", gatewaytest.Options{Intercept: failStore}, func(t *testing.T, w world) {
		gateway.Store(w.Gateway)
		id := w.submit(`"chunks":25`)
		w.Until("the second read is made", w.StoreDown.Load)
		w.Stop()
		w.StoreDown.Store(false)
		w.Start()
		got := w.ends(id, task.Failed)
		assert.Equal(t, "incomplete_result", got.Error.Code)
		assert.Len(t, gjson.ParseBytes(got.Result).Array(), 15)
	})
}

func TestWhatAJobHasWhenItIsGivenUpIsKept(t *testing.T) {
	o := gatewaytest.Options{Config: configure("firecrawl", "firecrawl") + "    give_up_after: 10m\n"}
	run(t, "firecrawl", o, func(t *testing.T, w world) {
		id := w.ends(w.submit(`"duration":"1h","drop_webhook":true`), task.Expired).ID
		assert.Len(t, gjson.Parse(w.part(id, "result")).Array(), 15)
		time.Sleep(time.Hour)
		w.Do(http.MethodPost, "/v1/tasks/"+string(id)+"/poll", "")
		w.AwaitState(id, task.Succeeded)
		w.succeeds(id)
	})

	a := linking("")
	a.routes["GET /jobs/j1"] = says(`{"id":"j1","status":"processing","output":["http://acme.test/f/1"]}`)
	a.run(t, "extends: replicate\nbase_url: http://acme.test\ngive_up_after: 10m\n"+acmeCalls, func(t *testing.T, w world) {
		id := w.ends(w.start(), task.Expired).ID
		assert.JSONEq(t, `["http://acme.test/f/1"]`, w.part(id, "result"))
		w.requireKept(id, 1)
	})
}

func TestALargeReplyMayHaveAByteOrderMark(t *testing.T) {
	result := `["` + strings.Repeat("é", 600_000) + `"]`
	reply := `{"state":"done","out":` + result + "}"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(reply)
	require.NoError(t, err)
	for _, body := range []string{"\uFEFF" + reply, utf16} {
		a := &acme{top: "limits: {reply_size: 1MiB}", routes: map[string]http.HandlerFunc{"GET /jobs/j1": says(body)}}
		a.run(t, acmeLinks+"give_up_after: 1m\nwindow: 1m", func(t *testing.T, w world) {
			assert.True(t, result == w.part(w.ends(w.start(), task.Succeeded).ID, "result"))
		})
	}
}
