package chart

import (
	"strings"
	"unicode"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	gridLabelWidth           = innerWidth * 0.32
	cellPadding    vg.Length = 4
	maxCellLines             = 3
)

// Grid is a Part for values that are not quantities, such as exit codes.
type Grid struct {
	Columns []string
	Rows    []GridRow
}

// A GridRow is the cells of one case, one for each column.
type GridRow struct {
	Heading
	Cells []Cell
}

// A Cell is one value. A highlighted one is shaded and bold.
type Cell struct {
	Text string
	// Detail stands below the value, in smaller letters.
	Detail    string
	Highlight bool
}

func (g Grid) cellWidth() vg.Length {
	return (innerWidth - gridLabelWidth) / vg.Length(max(len(g.Columns), 1))
}

func (g Grid) cellBlock(style textStyle, text string) textBlock {
	return textBlock{style, style.wrap(text, g.cellWidth()-2*cellPadding, maxCellLines)}
}

// headBlock returns a column's heading, in smaller letters if a word of it would otherwise be cut.
func (g Grid) headBlock(heading string) textBlock {
	return g.cellBlock(g.fitting(detailStyle, strings.Fields(heading)...), heading)
}

// fitting returns a style whose letters are small enough for each text to fit on one line, as far as they can be read.
func (g Grid) fitting(style textStyle, texts ...string) textStyle {
	const smallest = 7
	for _, text := range texts {
		for style.size > smallest && style.width(text) > g.cellWidth()-2*cellPadding {
			style.size--
		}
	}
	return style
}

// valueBlocks returns a cell's value and its detail, and their height. A number stays on one line with its unit.
func (g Grid) valueBlocks(cell Cell) (blocks []textBlock, height vg.Length) {
	style := valueStyle
	if cell.Highlight {
		style = nameStyle
	}
	if strings.IndexFunc(cell.Text, unicode.IsDigit) == 0 && strings.Count(cell.Text, " ") == 1 {
		style = g.fitting(style, cell.Text)
	}
	blocks = []textBlock{g.cellBlock(style, cell.Text), g.cellBlock(g.fitting(noteStyle, cell.Detail), cell.Detail)}
	return blocks, blocks[0].height() + blocks[1].height()
}

func (r GridRow) labelBlocks() (blocks []textBlock, height vg.Length) {
	room := gridLabelWidth - cellPadding
	blocks = []textBlock{
		{nameStyle, nameStyle.wrap(r.Name, room, maxCellLines)},
		{detailStyle, detailStyle.wrap(r.Detail, room, maxCellLines)},
		{warningStyle, warningStyle.wrap(r.Warning, room, 1)},
	}
	for _, block := range blocks {
		height += block.height()
	}
	return blocks, height
}

func (g Grid) headHeight() vg.Length {
	var height vg.Length
	for _, column := range g.Columns {
		height = max(height, g.headBlock(column).height())
	}
	return height + cellPadding
}

func (g Grid) rowHeight(row GridRow) vg.Length {
	_, height := row.labelBlocks()
	for _, cell := range row.Cells {
		_, needed := g.valueBlocks(cell)
		height = max(height, needed)
	}
	return height + 3*cellPadding
}

func (g Grid) height() vg.Length {
	height := g.headHeight()
	for _, row := range g.Rows {
		height += g.rowHeight(row)
	}
	return height
}

func (g Grid) draw(c draw.Canvas) {
	cellAt := func(strip draw.Canvas, column int) draw.Canvas {
		strip.Min.X += gridLabelWidth + vg.Length(column)*g.cellWidth()
		strip.Max.X = strip.Min.X + g.cellWidth()
		return draw.Crop(strip, 1, -1, 1, -1)
	}
	cellCenter := func(strip draw.Canvas, column int) vg.Point {
		cell := cellAt(strip, column)
		return cell.Center()
	}
	head := takeTop(&c, g.headHeight())
	for i, column := range g.Columns {
		block := g.headBlock(column)
		block.style.writeLines(c, cellCenter(head, i), text.XCenter, block.lines)
	}
	for _, row := range g.Rows {
		strip := takeTop(&c, g.rowHeight(row))
		for i, cell := range row.Cells {
			color := paleGray
			if cell.Highlight {
				color = paleBlue
			}
			fill(c, color, cellAt(strip, i).Rectangle)
			blocks, height := g.valueBlocks(cell)
			rest := strip
			takeTop(&rest, (rest.Size().Y-height)/2)
			for _, block := range blocks {
				block.style.writeLines(c, cellCenter(takeTop(&rest, block.height()), i), text.XCenter, block.lines)
			}
		}
		blocks, height := row.labelBlocks()
		takeTop(&strip, (strip.Size().Y-height)/2)
		for _, block := range blocks {
			block.draw(takeTop(&strip, block.height()))
		}
	}
}
