//! An explanation as one page that needs nothing else. Its script sets every name as text, never as
//! markup.

use serde_json::{Value, json};

use super::{Explanation, ItemId, drawing};

impl Explanation {
    pub fn html(&self) -> String {
        let numbers = |ids: &[ItemId]| ids.iter().map(|id| id.0).collect::<Value>();
        let items = (self.items.iter())
            .map(|item| json!({ "text": item.text, "rules": item.rules, "sources": numbers(&item.sources) }));
        let columns = self.columns.iter().map(|(column, groups)| {
            let groups = groups.iter().map(|group| {
                let drawing = column.holds_dags().then(|| drawing::draw(self, group));
                json!({ "title": group.title, "items": numbers(&group.items), "drawing": drawing })
            });
            json!({ "title": column.title(), "groups": groups.collect::<Value>() })
        });
        let arena = self
            .arena
            .iter()
            .map(|row| json!({ "phase": row.title(), "peak": row.peak, "kept": row.kept }));
        let data = json!({
            "title": self.title,
            "items": items.collect::<Value>(),
            "columns": columns.collect::<Value>(),
            "arena": arena.collect::<Value>(),
        });
        // With every `<` escaped, no name can close the `<script>` element that holds the data.
        let data = data.to_string().replace('<', "\\u003c");
        include_str!("page.html")
            .replacen("/*script*/", include_str!("page.js"), 1)
            .replacen("/*data*/", &data, 1)
    }
}
