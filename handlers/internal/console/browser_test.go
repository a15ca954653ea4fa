package console_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/testkit/gatewaytest"
)

type css = chromedp.CSS

const fits = `document.documentElement.scrollWidth <= innerWidth`

// browser is shared by all tests, since it is slow to start. Each has a tab.
var browser = sync.OnceValues(func() (context.Context, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-background-networking", "disable-component-update", "disable-sync", "disable-quic", "no-first-run"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ = chromedp.NewContext(ctx)
	stopBrowser = stop
	return ctx, chromedp.Do(ctx)
})

var stopBrowser = func() {}

func TestMain(m *testing.M) {
	m.Run()
	stopBrowser()
}

func newOperator(t *testing.T) operator {
	t.Helper()
	if testing.Short() {
		t.Skip("a browser is slow")
	}
	ctx, err := browser()
	if errors.Is(err, exec.ErrNotFound) && os.Getenv("GATEWAY_TEST_TOOLS") != "required" {
		t.Skip("chromium is not on PATH")
	}
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	o := operator{t, ctx}
	o.does(chromedp.EmulateViewport(1200, 800))
	return o
}

// operator is a person at the browser.
type operator struct {
	t   *testing.T
	ctx context.Context
}

func (o operator) does(steps ...chromedp.Action[chromedp.Void]) {
	o.t.Helper()
	require.NoError(o.t, chromedp.Do(o.ctx, steps...))
}

// goes does something that loads another page.
func (o operator) goes(step chromedp.Action[chromedp.Void]) {
	o.t.Helper()
	reply, err := chromedp.RunResponse(o.ctx, step)
	require.NoError(o.t, err)
	require.EqualValues(o.t, http.StatusOK, reply.Status)
}

// sees waits until the element shows the text.
func (o operator) sees(selector css, text string) {
	o.t.Helper()
	o.awaits(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

// awaits does without chromedp.Poll, which may still address the last page after the next has loaded.
func (o operator) awaits(expression string) {
	o.t.Helper()
	_, err := chromedp.Run(o.ctx, chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`(async () => {
		for (const end = Date.now() + 30000; !(%s); await new Promise(go => setTimeout(go, 50))) {
			if (Date.now() > end) throw new Error("timed out");
		}
	})()`, expression), chromedp.EvalAwaitPromise))
	require.NoError(o.t, err, "never true: %s", expression)
}

func (o operator) finds(expression string) {
	o.t.Helper()
	holds, err := chromedp.Run(o.ctx, chromedp.Evaluate[bool](expression))
	require.NoError(o.t, err)
	assert.True(o.t, holds, expression)
}

func (o operator) onAPhone() {
	o.t.Helper()
	o.does(chromedp.EmulateViewport(390, 800, chromedp.EmulateMobile, chromedp.EmulateTouch))
}

// point is a place on the screen.
type point struct{ X, Y float64 }

// aimsAt scrolls the element into view, dismisses a notice that covers it, and returns its middle.
func (o operator) aimsAt(selector css) point {
	o.t.Helper()
	at, err := chromedp.Run(o.ctx, chromedp.Evaluate[point](fmt.Sprintf(`(e => {
		e.scrollIntoView({block: "nearest"});
		const r = e.getBoundingClientRect();
		const X = r.x + r.width/2, Y = r.y + r.height/2, top = document.elementFromPoint(X, Y);
		if (top !== e) top?.closest("#notice")?.click();
		return {X, Y};
	})(document.querySelector(%q))`, selector)))
	require.NoError(o.t, err)
	return at
}

func (o operator) taps(selector css) { o.t.Helper(); o.tapsAt(o.aimsAt(selector)) }
func (o operator) tapsAt(at point)   { o.t.Helper(); o.does(chromedp.TapXY(at.X, at.Y)) }

// eventually is awaits for a page that may go while it is asked.
func (o operator) eventually(expression string) {
	o.t.Helper()
	require.Eventually(o.t, func() bool {
		holds, _ := chromedp.Run(o.ctx, chromedp.Evaluate[bool](expression))
		return holds
	}, time.Minute, 50*time.Millisecond, expression)
}

func (o operator) goesBackTo(selector css) {
	o.t.Helper()
	o.finds(`window.left = true, history.back(), true`)
	o.eventually(fmt.Sprintf(`!window.left && document.querySelector(%q) !== null`, selector))
}

// shot saves a picture of the page in the directory that GATEWAY_TEST_SCREENSHOTS names, if any.
func (o operator) shot(name string) {
	o.t.Helper()
	if dir := os.Getenv("GATEWAY_TEST_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(o.ctx, chromedp.CaptureScreenshot())
		require.NoError(o.t, err)
		require.NoError(o.t, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600))
	}
}

// refreshes does at once what the page does every few seconds.
func (o operator) refreshes() {
	o.t.Helper()
	o.finds(`window.refreshed = false, refresh(true).then(() => window.refreshed = true), true`)
	o.awaits(`refreshed`)
}

// answers has every confirmation answered so, and keeps its question in asked.
func (o operator) answers(yes bool) {
	o.t.Helper()
	o.finds(fmt.Sprintf(`window.confirm = question => { window.asked = question; return %t }, true`, yes))
}

func TestInABrowser(t *testing.T) {
	o := newOperator(t)
	g := gatewaytest.New(t, gatewaytest.Options{
		Config:  strings.Replace(twoUpstreams, "profile: querying", "profile: querying\n    poll: {first: 1s, max: 1s}", 1) + "api_tokens: [" + token + "]\n",
		Sandbox: sandbox.Options{MinDuration: 10 * time.Millisecond, MaxDuration: 20 * time.Millisecond},
	})
	g.Token = token
	var down atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		g.API().ServeHTTP(w, r)
	}))
	defer server.Close()
	unknown := g.AwaitState(g.Submit(lostReply).ID, task.Unknown)
	upstreamID := g.Sandbox.Ledger().Runs[0].ID

	// The overview learns of a rescue by itself, and leads to it.
	o.does(chromedp.Navigate(server.URL))
	o.goes(chromedp.SendKeys(css("#token"), token+kb.Enter))
	o.sees("#verdict", "1 thing needs attention")
	o.does(chromedp.Focus(css("#pause-images")))
	rescued := g.Submit(gatewaytest.Prompt("<img src=x> shoes", `"drop_webhook":true`))
	o.sees("#upstream-answers .key.poll", "1 by poll")
	o.finds(`document.activeElement.matches("#pause-images") && document.querySelector("rect.poll").getBoundingClientRect().height > 0`)
	o.does(chromedp.Navigate(server.URL + "/tasks?settled_by=poll"))
	o.sees("#list", "rescued by poll")

	// A refresh finds a row, and leaves the half-filled form alone. Unlike a keyboard,
	// chromedp types the shortcut's slash even though its key press is cancelled.
	o.does(chromedp.KeyEvent("/"), chromedp.KeyEvent(kb.Backspace+"half a wo"), chromedp.SetValue(css("[name=since]"), "1h"))
	g.Await(g.Submit(gatewaytest.Prompt("more", `"drop_webhook":true`)).ID)
	o.refreshes()
	o.sees("#news", "1 new")
	o.finds(`document.activeElement.value === "half a wo" && document.querySelector("[name=since]").value === "1h"`)

	o.goes(chromedp.Click(css("#" + rescued.ID + " a.id")))
	o.sees("#story", "Rescued")
	o.sees("#timeline", "Ended as succeeded poll")
	o.sees("#result", "shoes")
	o.sees("#input", "<img src=x> shoes")
	o.finds(fmt.Sprintf(`document.getElementById("trace").href === "http://127.0.0.1:16686/trace/%s"`, rescued.TraceID))

	// The unknown task is resolved on a phone, by keyboard, across an outage.
	o.does(chromedp.EmulateViewport(360, 740))
	for _, next := range []css{".brand", "#finding-images-unknown_tasks a", css("#" + unknown.ID + " a.id")} {
		o.goes(chromedp.Click(next))
		o.finds(fits)
	}
	o.answers(false)
	o.does(chromedp.Click(css("#fail button")))
	o.finds(`asked.includes("cannot be undone")`)
	o.does(chromedp.SendKeys(css("#upstream-id"), upstreamID))
	down.Store(true)
	o.does(chromedp.WaitVisible(css("#stale")))
	down.Store(false)
	o.does(chromedp.WaitNotVisible(css("#stale")))
	o.goes(chromedp.KeyEvent(kb.Enter))
	o.sees("#preview", "a fox")
	o.finds(fits)
	o.goes(chromedp.Click(css("#attach button")))
	o.sees("#notice", "Attached the upstream's job")
	o.sees("#story", "succeeded")
	assert.EqualValues(t, upstreamID, g.Get(unknown.ID).UpstreamID)
	o.goes(chromedp.Click(css(".brand")))
	o.finds(`document.getElementById("verdict") && !document.getElementById("finding-images-unknown_tasks")`)
}
