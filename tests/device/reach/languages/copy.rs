// Finds the device in sysfs, and moves data in a child whose environment is cleared.
use std::{env, fs, process::Command};

extern "C" {
    fn loopback_copy(from: *const u8, to: *mut u8, size: usize);
}

fn main() {
    if env::args().len() == 1 {
        let mut child = Command::new(env::current_exe().unwrap());
        assert!(child.arg("child").env_clear().status().unwrap().success());
        return;
    }
    for device in fs::read_dir("/sys/class/infiniband").unwrap() {
        print!("{} ", device.unwrap().file_name().to_string_lossy());
    }
    let mut to = b"stuck".to_vec();
    unsafe { loopback_copy(b"moved".as_ptr(), to.as_mut_ptr(), to.len()) };
    println!("{}", String::from_utf8_lossy(&to));
}
