package chart

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	xfont "golang.org/x/image/font"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
)

// outlines turns texts into SVG shapes. Each letter is defined once, and used wherever it occurs. A nil outlines gives
// no shapes.
type outlines struct {
	buffer sfnt.Buffer
	// paths holds the path of each letter by its ID, in the font's own units.
	paths map[string]string
}

// of returns the shapes of a text, or "" if the font lacks one of its letters.
func (o *outlines) of(t drawnText) string {
	if o == nil {
		return ""
	}
	face := t.face.Face
	// At this size, the library's lengths are the font's own units.
	em := fixed.Int26_6(face.UnitsPerEm())
	var uses strings.Builder
	var x fixed.Int26_6
	var previous sfnt.GlyphIndex
	for _, letter := range t.text {
		glyph, err := face.GlyphIndex(&o.buffer, letter)
		if glyph == 0 || err != nil {
			return ""
		}
		kerning, _ := face.Kern(&o.buffer, previous, glyph, em, xfont.HintingNone) // most pairs have none
		advance, advanceErr := face.GlyphAdvance(&o.buffer, glyph, em, xfont.HintingNone)
		segments, err := face.LoadGlyph(&o.buffer, glyph, em, nil)
		if err != nil || advanceErr != nil {
			return ""
		}
		x += kerning
		if len(segments) > 0 {
			id := fmt.Sprintf("w%d-%x", t.face.Font.Weight, letter)
			o.define(id, segments)
			fmt.Fprintf(&uses, `<use href="#%s" x="%d"/>`, id, int(x))
		}
		x, previous = x+advance, glyph
	}
	r, g, b, _ := t.color.RGBA()
	scale := t.face.Font.Size.Points() / float64(em)
	return fmt.Sprintf(`<g transform="matrix(%.5g 0 0 %.5g %.5g %.5g)" style="fill:#%02X%02X%02X">%s</g>`+"\n",
		scale, -scale, t.at.X, t.at.Y, r>>8, g>>8, b>>8, &uses)
}

// pathCommands holds SVG's command for each kind of segment, and the number of its points.
var pathCommands = map[sfnt.SegmentOp]struct {
	letter string
	points int
}{
	sfnt.SegmentOpMoveTo: {"M", 1}, sfnt.SegmentOpLineTo: {"L", 1},
	sfnt.SegmentOpQuadTo: {"Q", 2}, sfnt.SegmentOpCubeTo: {"C", 3},
}

func (o *outlines) define(id string, segments sfnt.Segments) {
	if o.paths[id] != "" {
		return
	}
	var path strings.Builder
	for _, s := range segments {
		command := pathCommands[s.Op]
		var numbers []string
		for _, p := range s.Args[:command.points] {
			numbers = append(numbers, fmt.Sprint(int(p.X), int(p.Y)))
		}
		path.WriteString(command.letter + strings.Join(numbers, " "))
	}
	if o.paths == nil {
		o.paths = map[string]string{}
	}
	o.paths[id] = path.String()
}

// definitions returns the element that holds every letter that was used.
func (o *outlines) definitions() string {
	if o == nil {
		return ""
	}
	var defs strings.Builder
	for _, id := range slices.Sorted(maps.Keys(o.paths)) {
		fmt.Fprintf(&defs, `<path id="%s" d="%s"/>`+"\n", id, o.paths[id])
	}
	return "<defs>\n" + defs.String() + "</defs>\n"
}
