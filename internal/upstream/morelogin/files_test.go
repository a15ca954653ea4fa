package morelogin_test

import (
	"hash/crc32"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sim "github.com/gateway/gateway/internal/sandbox/morelogin"
	"github.com/gateway/gateway/internal/task"
)

func TestAFailedPUTCanBeRepeated(t *testing.T) {
	for _, operation := range []string{"phone.upload", "storage.upload"} {
		t.Run(operation, func(t *testing.T) {
			onBothAPIs(t, func(r *rig) {
				w := workflowOf(operation)
				r.succeed("phone.power_on")
				submitted := r.submit(operation, w.input)
				r.team.Script(sim.ObjectRoute, sim.Fault{}, sim.Fault{Status: http.StatusServiceUnavailable}, sim.Fault{LoseRequest: true})
				cutShort := io.MultiReader(strings.NewReader(content[:3]), iotest.ErrReader(io.ErrUnexpectedEOF))
				for _, body := range []io.Reader{cutShort, strings.NewReader(content), strings.NewReader(content)} {
					status, _ := r.put(submitted, body, int64(len(content)))
					require.GreaterOrEqual(r, status, 400)
					time.Sleep(time.Minute)
					require.Zero(r, r.calls(w.route), "nothing is registered before a PUT has succeeded")
				}

				r.requireState(task.Succeeded, r.finish(submitted, w.input))
				objects := r.team.Ledger().Objects
				require.Len(r, objects, 1)
				assert.Equal(r, crc32.ChecksumIEEE([]byte(content)), objects[0].CRC32)
				assert.Equal(r, 1, r.calls(w.route))
			})
		})
	}
}

func TestUploadFromAURLNeedsNoFile(t *testing.T) {
	onBothAPIs(t, func(r *rig) {
		r.succeed("phone.power_on")
		r.requireState(task.Succeeded, r.run("phone.upload", `{"id": `+phone+`, "url": "https://files.example.com/a", "uploadDest": "/sdcard"}`))
		assert.Zero(r, r.calls("/cloudphone/uploadUrl"))
	})
}

// filler is a body without end that costs nothing to read.
type filler struct{}

func (filler) Read(p []byte) (int, error) { return len(p), nil }

func TestAGibibyteStreamsInConstantMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("streams a gibibyte")
	}
	const size = 1 << 30
	onBothAPIs(t, func(r *rig) {
		submitted := r.submit("storage.upload", `{"fileName": "film.mp4"}`)
		time.Sleep(time.Second)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		status, body := r.put(submitted, io.LimitReader(filler{}, size), size)
		runtime.ReadMemStats(&after)
		require.Less(r, status, 300, body)

		r.requireState(task.Succeeded, r.await(submitted))
		assert.EqualValues(r, size, r.team.Ledger().Objects[0].Size)
		r.Logf("%d KiB allocated", (after.TotalAlloc-before.TotalAlloc)>>10)
		assert.Less(r, after.TotalAlloc-before.TotalAlloc, uint64(size/16))
	})
}
