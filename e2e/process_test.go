package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// process is a program that ends with the test.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// launch starts the program in dir. Of the developer's environment it passes on
// only what programs need to run, so that no real key or collector is used.
func launch(t *testing.T, dir string, env []string, program string, args ...string) *process {
	t.Helper()
	require.NoError(t, readSources())
	p := &process{t: t, cmd: exec.Command(program, args...), log: filepath.Join(t.TempDir(), "output"), exited: make(chan struct{})}
	output, err := os.Create(p.log)
	require.NoError(t, err)
	defer output.Close()
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = dir, output, output, dieWithParent()
	p.cmd.Env = slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "TMP=" + dir, "GORACE=atexit_sleep_ms=0"}, env)
	require.NoError(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // exitCode reports it
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		log := p.output()
		if crash := crashed.FindStringIndex(log); crash != nil {
			t.Errorf("%s crashed or raced:\n%.6000s", p.cmd, log[crash[0]:])
		} else if t.Failed() {
			lines := slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool { return strings.Contains(line, `"task settled"`) })
			t.Logf("the last output of %s:\n%s", p.cmd, strings.Join(lines[max(0, len(lines)-15):], "\n"))
		}
	})
	return p
}

var crashed = regexp.MustCompile(`WARNING: DATA RACE|panic: |panic serving|fatal error: `)

func (p *process) output() string {
	log, err := os.ReadFile(p.log)
	assert.NoError(p.t, err)
	return string(log)
}

// awaitOutput returns the groups of the pattern, once the output matches it.
func (p *process) awaitOutput(pattern string) (groups []string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	until(p.t, "the output has "+pattern, func() bool {
		ended := p.ended()
		groups = re.FindStringSubmatch(p.output())
		require.False(p.t, ended && groups == nil, "the process ended without printing %s", pattern)
		return groups != nil
	})
	return groups[1:]
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// exitCode waits for the process to end.
func (p *process) exitCode() int {
	p.t.Helper()
	until(p.t, "the process ends", p.ended)
	return p.cmd.ProcessState.ExitCode()
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.exited
}

func (p *process) terminate() {
	p.t.Helper()
	if runtime.GOOS == "windows" {
		p.t.Skip("Windows has no SIGTERM")
	}
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
}

// stop shuts the process down, and wants a clean exit.
func (p *process) stop() {
	p.t.Helper()
	p.terminate()
	require.Zero(p.t, p.exitCode())
}
