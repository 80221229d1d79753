//! The expected matrices are what `scipy.io.mmread` gives.

use formats::matrix_market;

fn dense(text: &str) -> Result<Vec<Vec<f32>>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let matrix = matrix_market::read(file.path()).map_err(|error| error.to_string())?;
    assert_eq!(matrix_market::shape(file.path()).unwrap(), matrix.shape);
    let mut rows = vec![vec![0.0; matrix.shape[1]]; matrix.shape[0]];
    for (index, row) in rows.iter_mut().enumerate() {
        assert!(matrix.row(index).is_sorted_by(|a, b| a.0 < b.0));
        matrix.row(index).for_each(|(column, value)| row[column] = value);
    }
    Ok(rows)
}

#[test]
fn every_form_gives_its_matrix() {
    for (form, body, wanted) in [
        ("coordinate real general", "2 2 4\n2 2 1e1\n1 2 -.5\n2 2 +2\n1 1 0", [[0.0, -0.5], [0.0, 12.0]]),
        ("coordinate integer symmetric", "2 2 2\n1 1 3\n2 1 4\n", [[3.0, 4.0], [4.0, 0.0]]),
        ("coordinate real skew-symmetric", "2 2 1\n2 1 1.5\n", [[0.0, -1.5], [1.5, 0.0]]),
        ("coordinate pattern symmetric", "2 2 2\n1 2\n2 2\n", [[0.0, 1.0], [1.0, 1.0]]),
        ("coordinate real general", "2 2 0\n", [[0.0; 2]; 2]),
        ("array real general", "2 2\n1\n2\n0\n4\n", [[1.0, 0.0], [2.0, 4.0]]),
        ("array integer symmetric", "2 2\n1\n2\n3\n", [[1.0, 2.0], [2.0, 3.0]]),
        ("array real skew-symmetric", "2 2\n7\n", [[0.0, -7.0], [7.0, 0.0]]),
    ] {
        let plain = format!("%%MatrixMarket matrix {form}\n% é\n{body}");
        let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
        let loose = plain.replace('\n', " \n\n% note\n\t").replace(' ', " \t");
        for text in [&plain, &windows, &loose, &plain.to_uppercase()] {
            assert_eq!(dense(text), Ok(wanted.map(Vec::from).into()), "{text}");
        }
    }
}

#[test]
fn a_malformed_file_gets_its_line_and_the_cause() {
    let general = |body: &str| format!("%%MatrixMarket matrix coordinate real general\n{body}");
    for (text, wanted) in [
        (String::new(), "line 1: it must start like"),
        (general("2 2 1\n1 1 1e300\n"), "line 3: 1e300 does not fit in f32"),
        (general("2 2 1\n1 1 -1D999\n"), "line 3: -1D999 does not fit in f32"),
        (general("2 2 2\n1 2 3e38\n1 2 3e38\n"), "the entries at 1 2 add up to 6e38"),
        (general("").replace("real", "complex"), "line 1: the values are `complex`"),
        (general("2 2\n"), "line 2: expected the numbers of rows, columns and entries"),
        (general("2 3 0\n").replace("general", "symmetric"), "line 2: a symmetric matrix must be square"),
        (general("2 2 1\n\n0 1 5\n"), "line 4: row 0 is outside 1 to 2"),
        (general("2 2 1\n1 3 5\n"), "line 3: column 3 is outside 1 to 2"),
        (general("2 2 1\n1 1 1,5\n"), "line 3: `1,5` is not a number"),
        (general("2 2 1\n1 1\n"), "line 3: expected 3 numbers, found 2"),
        (general("2 2 2\n1 1 5\n"), "line 3: the file ends after 1 of its 2 entries"),
        (general("2 2 1\n1 1 5\n2 2 5\n"), "line 4: there are more entries"),
        (general("2 2 99999999999999\n"), "line 2: the matrix needs"),
        (general("2 9999999999 0\n"), "line 2: a sparse matrix may have"),
    ] {
        let error = dense(&text).unwrap_err();
        assert!(error.contains(wanted), "{error}");
    }
}
