use sikl::prelude::*;

pub struct Model<'a> {
    values: Vec<f32>,
    scale: &'a f32,
    total: f32,
}

#[kernel]
impl Model<'_> {
    pub fn owned(&self, q: &Queue, c: &mut Buffer<f32>) -> sikl::Result<Event> {
        q.parallel_for(1, |i| c[i] = self.values[0])
    }

    pub fn borrowed(&self, q: &Queue, c: &mut Buffer<f32>) -> sikl::Result<Event> {
        q.parallel_for(1, |i| c[i] = *self.scale)
    }

    pub fn misspelt(&self, q: &Queue, c: &mut Buffer<f32>) -> sikl::Result<Event> {
        q.parallel_for(1, |i| c[i] = self.totl)
    }

    pub fn assigned_under_cfg(&self, q: &Queue) -> sikl::Result<Event> {
        q.parallel_for(1, |_| {
            #[cfg(test)]
            {
                self.total = 1.0;
            }
            #[cfg(not(test))]
            {
                self.total = 2.0;
            }
        })
    }
}

fn main() {}
