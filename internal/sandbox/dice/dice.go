// Package dice makes seeded choices that do not depend on the order in which they are asked for.
package dice

import "math/rand/v2"

// Dice is a seed. Each question about it has one answer, however often and whenever it is asked.
type Dice uint64

// For derives the dice for one named question.
func (d Dice) For(name string) Dice {
	for _, b := range []byte(name) {
		d = (d ^ Dice(b)) * 1099511628211 // FNV-1a
	}
	return d.Nth(len(name))
}

// Nth derives the dice for one member of a sequence.
func (d Dice) Nth(n int) Dice {
	return Dice(rand.NewPCG(uint64(d), uint64(n)).Uint64()) //nolint:gosec // Repeatable on purpose.
}

// Fraction is uniform in [0, 1).
func (d Dice) Fraction() float64 { return float64(d>>11) / (1 << 53) }

// Hits is true for the given share of all dice.
func (d Dice) Hits(share float64) bool { return d.Fraction() < share }
