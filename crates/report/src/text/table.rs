use comfy_table::{CellAlignment, Table, presets};

use super::page::Page;
use crate::escape::printable;

/// Adds a table to a page. The columns from `first_figure` on are aligned right.
pub fn table(page: &mut Page, header: Vec<String>, rows: impl Iterator<Item = Vec<String>>, first_figure: usize) {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header)
        .add_rows(rows.map(|row| row.into_iter().map(|cell| printable(&cell))));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        column.set_cell_alignment(if index < first_figure { CellAlignment::Left } else { CellAlignment::Right });
    }
    page.text += &table.trim_fmt();
    page.gap();
}

/// Adds a table of text, without the columns that are empty in every row.
pub fn filled_columns(page: &mut Page, header: &[&str], rows: &[Vec<String>]) {
    let columns: Vec<usize> = (0..header.len()).filter(|&at| rows.iter().any(|row| !row[at].is_empty())).collect();
    let cells = |row: &Vec<String>| columns.iter().map(|&at| row[at].clone()).collect();
    table(page, columns.iter().map(|&at| header[at].to_owned()).collect(), rows.iter().map(cells), usize::MAX);
}
