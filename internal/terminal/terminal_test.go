package terminal

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestControlCharactersAreSpelledOut(t *testing.T) {
	const text = "é 日本\x1b[2J\u009b\u202e\x9b\r\n\t"
	assert.Equal(t, `é 日本\x1b[2J\u009b\u202e`+"\uFFFD"+`\r\n\t`, Line(text))
	assert.Equal(t, `é 日本\x1b[2J\u009b\u202e`+"\uFFFD"+`\r`+"\n\t", Lines(text))
	assert.Equal(t, `"é\u007f\u009b\u202e"`+"\n", string(Escape([]byte("\"é\x7f\u009b\u202e\"\n"))))
}

func TestACellCannotLeaveItsColumn(t *testing.T) {
	var out strings.Builder
	table := NewTable(&out)
	table.Row("a\tb\n", "c")
	table.Row("", "d")
	require.NoError(t, table.Flush())
	assert.Equal(t, `a\tb\n  c`+"\n-       d\n", out.String())
}

func TestLiveCoversWhatItShowedBefore(t *testing.T) {
	var out strings.Builder
	live := NewLive(&out)
	live.Show("long")
	live.Show("ok")
	live.Clear()
	live.Clear()
	assert.Equal(t, "\rlong\rok  \r  \r", out.String())
}

func TestAShellReadsAWordAsItsText(t *testing.T) {
	assert.Equal(t, "n-2027-01-02", Word("n-2027-01-02"))
	for _, text := range []string{"", "n-$2027", "two words", "it's", "`date`", `a\b"c`, "*", "~", "é"} {
		read, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '<%s>' "+Word(text)).Output()
		require.NoError(t, err)
		assert.Equal(t, "<"+text+">", string(read))
	}
}
