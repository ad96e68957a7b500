package chart

import (
	"strings"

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
	Text      string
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
	const smallest = 7
	style := detailStyle
	for word := range strings.FieldsSeq(heading) {
		for style.size > smallest && style.width(word) > g.cellWidth()-2*cellPadding {
			style.size--
		}
	}
	return g.cellBlock(style, heading)
}

func (g Grid) valueBlock(cell Cell) textBlock {
	if cell.Highlight {
		return g.cellBlock(nameStyle, cell.Text)
	}
	return g.cellBlock(valueStyle, cell.Text)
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
		height = max(height, g.valueBlock(cell).height())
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
			color, block := paleGray, g.valueBlock(cell)
			if cell.Highlight {
				color = paleBlue
			}
			fill(c, color, cellAt(strip, i).Rectangle)
			block.style.writeLines(c, cellCenter(strip, i), text.XCenter, block.lines)
		}
		blocks, height := row.labelBlocks()
		takeTop(&strip, (strip.Size().Y-height)/2)
		for _, block := range blocks {
			block.draw(takeTop(&strip, block.height()))
		}
	}
}
