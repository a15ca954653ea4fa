package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
)

func TestAFileThatCameDuringADownloadIsNotReplaced(t *testing.T) {
	saved := newSavedFiles(t.TempDir())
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
	publish := func(name string) error { // as a command that found the directory empty before its download
		saved, partial := newSavedFiles(dir), filepath.Join(t.TempDir(), ".part")
		saved.fixed = map[string]bool{"output.jsonl": true, "errors.jsonl": true}
		require.NoError(t, os.WriteFile(partial, []byte(name), 0o600))
		_, err := saved.publish(partial, api.File{Name: name, Size: new(int64(len(name))), SHA256: api.Text(digestOf(partial))})
		return err
	}
	require.NoError(t, publish("output.jsonl"))
	require.ErrorIs(t, publish("errors.jsonl"), errAnotherTasks)
	assert.NoFileExists(t, filepath.Join(dir, "errors.jsonl"))
}
