package profile

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBuiltinsLoadAndSayWhatTheyAssume(t *testing.T) {
	for _, name := range Builtins() {
		p, err := Load(name)
		require.NoError(t, err)
		require.NotEmpty(t, p.Description, name)
		require.NotEmpty(t, p.Assumed, name)
	}
}
