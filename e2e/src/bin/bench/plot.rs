//! A bar chart as SVG, for the manual.

const ROW: usize = 22;
const LONGEST_BAR: f64 = 420.0;
const COLOURS: [&str; 3] = ["#1a7f5a", "#8c959f", "#bf8700"];

/// Bars are seconds, and are drawn to scale within their group.
pub struct Group {
    pub title: String,
    pub bars: [(&'static str, f64); 3],
}

pub fn bars(groups: &[Group]) -> String {
    let (mut shapes, mut y) = (String::new(), 0);
    for Group { title, bars } in groups {
        y += ROW * 3 / 2;
        shapes += &format!("<text x='12' y='{y}' font-weight='bold'>{title}</text>\n");
        let most = bars.iter().map(|(_, seconds)| *seconds).fold(0.0, f64::max);
        for ((name, seconds), colour) in bars.iter().zip(COLOURS) {
            y += ROW;
            let width = seconds / most * LONGEST_BAR;
            shapes += &format!(
                "<text x='12' y='{y}'>{name}</text><rect x='140' y='{}' width='{width:.0}' height='16' fill='{colour}'/>\
                 <text x='{:.0}' y='{y}'>{seconds:.0} s</text>\n",
                y - 13,
                146.0 + width,
            );
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='640' height='{}' font-family='sans-serif' font-size='14'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{shapes}</svg>\n",
        y + ROW
    )
}
