package cli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
)

// owning is the ownDigests of tasks whose files have these texts.
func owning(texts ...string) func() (map[string]bool, error) {
	digests := map[string]bool{}
	for _, text := range texts {
		digests[fmt.Sprintf("%x", sha256.Sum256([]byte(text)))] = true
	}
	return func() (map[string]bool, error) { return digests, nil }
}

// publishBatchFile acts as a command that found the directory empty before its download.
func publishBatchFile(t *testing.T, saved *savedFiles, name, text string) error {
	saved.fixed = map[string]bool{"output.jsonl": true, "errors.jsonl": true}
	partial := filepath.Join(t.TempDir(), ".part")
	require.NoError(t, os.WriteFile(partial, []byte(text), 0o600))
	_, err := saved.publish(partial, api.File{Name: name, Size: new(int64(len(text))), SHA256: api.Text(digestOf(partial))})
	return err
}

func TestAFileThatCameDuringADownloadIsNotReplaced(t *testing.T) {
	saved := newSavedFiles(t.TempDir(), owning())
	saved.fixed["output.jsonl"] = true
	publish := func(name string) (string, error) {
		partial := filepath.Join(saved.dir, ".part")
		require.NoError(t, os.WriteFile(partial, []byte("ours"), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(saved.dir, name), []byte("theirs"), 0o600))
		path, err := saved.publish(partial, api.File{Name: name, Size: new(int64(4)), SHA256: api.Text(digestOf(partial))})
		assert.Equal(t, "theirs", savedText(t, saved.dir, name))
		return path, err
	}
	_, err := publish("output.jsonl")
	require.ErrorIs(t, err, errAnotherTasks)

	path, err := publish("out.png")
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(saved.dir, "out-2.png"), path)
	assert.Equal(t, "ours", savedText(t, saved.dir, "out-2.png"))
}

func TestTwoBatchesThatShareNoNameDoNotShareADirectory(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, publishBatchFile(t, newSavedFiles(dir, owning("a")), "output.jsonl", "a"))
	require.ErrorIs(t, publishBatchFile(t, newSavedFiles(dir, owning("b")), "errors.jsonl", "b"), errAnotherTasks)
	assert.NoFileExists(t, filepath.Join(dir, "errors.jsonl"))
}

func TestABatchThatIsSavedInTheSameMomentIsNoticed(t *testing.T) {
	saved := newSavedFiles(t.TempDir(), owning())
	saved.fixed = map[string]bool{"results.jsonl": true, "output.jsonl": true, "errors.jsonl": true}
	write := func(name string) string {
		path := filepath.Join(saved.dir, name)
		require.NoError(t, os.WriteFile(path, []byte(name), 0o600))
		return path
	}
	require.NoError(t, saved.add(write("results.jsonl"), api.File{Name: "results.jsonl"}), "from another upstream")
	write("errors.jsonl")
	ours := write("output.jsonl")
	require.ErrorIs(t, saved.add(ours, api.File{Name: "output.jsonl"}), errAnotherTasks)
	assert.FileExists(t, ours)
}

func TestAPlaceThatAnOverlappingRunFillsIsNotSavedTwice(t *testing.T) {
	dir := t.TempDir()
	place := filepath.Join(dir, "output.jsonl")
	require.NoError(t, os.WriteFile(place, nil, 0o600)) // as linkNew holds it where there are no links
	saved := newSavedFiles(dir, func() (map[string]bool, error) {
		require.NoError(t, os.WriteFile(place, []byte("a"), 0o600))
		return owning("a")()
	})
	saved.fixed["output.jsonl"] = true
	path, present, err := saved.placeFor(api.File{Name: "output.jsonl", Size: new(int64(1)), SHA256: api.Text(fmt.Sprintf("%x", sha256.Sum256([]byte("a"))))})
	require.NoError(t, err)
	assert.Equal(t, place, path)
	assert.True(t, present)
}

func TestTheAttemptsOfOneBatchCanBeSavedTogether(t *testing.T) {
	dir, own := t.TempDir(), owning("a", "b", "c")
	require.NoError(t, publishBatchFile(t, newSavedFiles(dir, own), "output.jsonl", "a"))
	require.NoError(t, publishBatchFile(t, newSavedFiles(dir, own), "errors.jsonl", "b"))
	require.NoError(t, publishBatchFile(t, newSavedFiles(dir, own), "output.jsonl", "c"))
	assert.Equal(t, "c", savedText(t, dir, "output-2.jsonl"))
}

func TestAnInterruptedDownloadLeavesAnOverlappingOneWhole(t *testing.T) {
	dir := t.TempDir()
	partial, digest, err := download(dir, func(to io.Writer) error {
		_, _ = io.WriteString(to, "first half, ")
		other, _, _ := download(dir, func(io.Writer) error { return context.Canceled })
		require.NoError(t, os.Remove(other))
		_, err := io.WriteString(to, "second half")
		return err
	})
	require.NoError(t, err)
	assert.Equal(t, digest, digestOf(partial))
}
